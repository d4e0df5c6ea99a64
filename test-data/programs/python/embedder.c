/* A program of another name that has Python in it, and takes its arguments. */
#include <Python.h>

int main(int argc, char **argv)
{
    return Py_BytesMain(argc, argv);
}
