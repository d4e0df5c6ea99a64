// Reads a secret and puts it wherever a scan might be tempted to print from: in held and lost
// blocks, in a variable, and as the class name of a forged object. Then it says "ready".
#include <cstdio>
#include <cstdlib>
#include <cstring>

struct Real {
    virtual ~Real() = default;
};

struct Forgery {
    const void *vtable[3];
    const void *type_info[2];
};

char secret[100], mangled[120] = "in the file's own data";
char *kept[10];
Forgery forgeries[2];
void *volatile objects[3];

static void *forge(Forgery *forgery, const char *name)
{
    const void *const *real = *static_cast<const void *const *const *>(objects[2]);
    const void *const *type_info = static_cast<const void *const *>(real[-1]);
    *forgery = {{nullptr, forgery->type_info, real[0]}, {type_info[0], name}};
    return new const void *(&forgery->vtable[2]);
}

int main()
{
    if (!fgets(secret, sizeof secret, stdin))
        return 1;
    for (char *&copy : kept)
        copy = strdup(secret);
    for (int i = 0; i < 100; i++)
        objects[0] = strcpy(static_cast<char *>(calloc(1, 200)), secret);
    int length = int(strspn(secret, "abcdefghijklmnopqrstuvwxyz"));
    snprintf(mangled, sizeof mangled, "%d%.*s", length, length, secret);
    objects[2] = new Real;
    objects[0] = forge(&forgeries[0], mangled);
    objects[1] = forge(&forgeries[1], strdup(mangled));
    puts("ready");
    fflush(stdout);
    getchar();
}
