/* Leaves blocks from many kinds of call, for Valgrind to write suppressions about. */
#include <dlfcn.h>
#include <fstream>
#include <locale.h>
#include <malloc.h>
#include <map>
#include <memory>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <string>
#include <unistd.h>
#include <vector>

static void *volatile sink;

struct alignas(128) Wide {
    char bytes[128];
};

static struct Early {
    Early()
    {
        sink = malloc(5);
    }
} early;

static void *in_thread(void *)
{
    return sink = malloc(11);
}

static void use_c_library()
{
    void *block;
    if (posix_memalign(&block, 64, 100) == 0)
        sink = block;
    sink = aligned_alloc(64, 128);
    sink = valloc(10);
    sink = nullptr;
    sink = realloc(sink, 40);
    sink = strdup("text");
    sink = realpath("/etc", nullptr);
    sink = dlopen("libz.so.1", RTLD_NOW);
    setenv("NAME", "value", 1);
    setlocale(LC_ALL, "C.UTF-8");
    fgetc(fopen("/etc/passwd", "r"));
    pthread_t thread;
    pthread_create(&thread, nullptr, in_thread, nullptr);
    pthread_join(thread, nullptr);
}

int main()
{
    use_c_library();
    sink = new Wide;
    sink = new int[4];
    sink = new (std::nothrow) long;
    sink = new std::ifstream("/etc/passwd");
    sink = new std::shared_ptr<int>(std::make_shared<int>(3));
    auto *map = new std::map<std::string, std::vector<int>>;
    (*map)["a key that is too long for the string itself"].push_back(1);
    _exit(0);
}
