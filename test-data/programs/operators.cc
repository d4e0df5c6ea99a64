// Every form of new and delete, and an operator new that throws.
#include "books.h"

#include <new>

template <size_t size, size_t alignment = 8> struct alignas(alignment) Block {
    char bytes[size];
};

template <class T> static T *kept(T *pointer)
{
    return static_cast<T *>(keep(pointer));
}

enum {
    ROUNDS = 40
};
static volatile size_t too_much = SIZE_MAX / 4;

static __attribute__((noinline)) void one_round(bool leaks)
{
    auto *plain = kept(new Block<10008>);
    auto *array = kept(new char[10016]);
    auto *nothrow = kept(new (std::nothrow) Block<10024>);
    auto *aligned = kept(new Block<10240, 256>);
    auto *aligned_array = kept(new (std::nothrow) Block<5376, 256>[2]);
    void *unsized = keep(::operator new(300000));
    if (leaks)
        return;
    delete plain;
    delete[] array;
    delete nothrow;
    delete aligned;
    delete[] aligned_array;
    ::operator delete(unsized);
}

static bool is_refused()
{
    try {
        keep(new char[too_much]);
    } catch (const std::bad_alloc &) {
        return true;
    }
    return false;
}

static long count_misaligned()
{
    long misaligned = 0;
    void *empty[8];
    for (auto &block : empty) {
        block = keep(::operator new (0, std::align_val_t{64}));
        misaligned += reinterpret_cast<uintptr_t>(block) % 64 != 0;
    }
    for (auto *block : empty)
        ::operator delete (block, std::align_val_t{64});
    return misaligned;
}

int main(int argc, char **)
{
    begin();
    long caught = 0;
    for (int i = 0; i < ROUNDS; i++) {
        one_round(i % 4 == 0);
        caught += argc > 1 && is_refused();
    }
    for (size_t size : (size_t[]){10008, 10016, 10024, 10240, 10752, 300000})
        book_size(size, ROUNDS / 4);
    book("caught", caught);
    book("misaligned", count_misaligned());
    finish();
}
