// Leaks from inside inlined functions, a container and a thread.
#include <map>
#include <thread>

namespace store
{

struct Entry {
    char text[3001];
};

struct Page {
    char text[3000];
};

Entry *volatile newest;

template <typename T> inline __attribute__((always_inline)) T *make()
{
    return new T; // line: make
}

class Cache
{
  public:
    __attribute__((always_inline)) void add()
    {
        newest = make<Entry>(); // line: add
    }

    __attribute__((noinline)) void refill(int count);
    __attribute__((noinline)) void index(int key);

  private:
    std::map<long, Page> pages;
};

void Cache::refill(int count)
{
    while (count-- > 0)
        add(); // line: refill
}

void Cache::index(int key)
{
    pages[key].text[0] = 1; // line: index
}

char *volatile scratch;

__attribute__((noinline)) void work()
{
    scratch = new char[3002];
}

} // namespace store

int main(int argc, char **)
{
    auto *cache = new store::Cache;
    cache->refill(argc); // line: main
    cache->index(argc);
    std::thread(store::work).join();
    return 0;
}
