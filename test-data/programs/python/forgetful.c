/* An extension with the usual mistakes. */
#include <Python.h>

static PyObject *forget(PyObject *module, PyObject *object)
{
    Py_INCREF(object);
    Py_RETURN_NONE;
}

static __attribute__((noipa)) void lose_block(long size)
{
    static void *volatile last;
    last = malloc(size);
    last = NULL;
}

static PyObject *lose_without_gil(PyObject *module, PyObject *size)
{
    const long bytes = PyLong_AsLong(size);
    PyThreadState *own = PyEval_SaveThread();
    usleep(200);
    lose_block(bytes);
    PyEval_RestoreThread(own);
    Py_RETURN_NONE;
}

static PyObject *call_back(PyObject *module, PyObject *function)
{
    Py_XDECREF(PyObject_CallNoArgs(function));
    Py_RETURN_NONE;
}

static PyMethodDef functions[] = {{"forget", forget, METH_O},
                                  {"lose_without_gil", lose_without_gil, METH_O},
                                  {"call_back", call_back, METH_O},
                                  {0}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "forgetful", .m_methods = functions};

PyMODINIT_FUNC PyInit_forgetful(void)
{
    return PyModule_Create(&definition);
}
