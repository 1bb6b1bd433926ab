// Makes each garbage collection a range, by a function in gc.callbacks.

#include "inject/cpython/abi.h"
#include "inject/nvtx/nvtx_events.h"
#include "inject/python/interpreter.h"

namespace gpuprof::collector {
namespace {

struct PythonApi {
  decltype(&PyImport_GetModuleDict) get_modules;
  decltype(&PyImport_ImportModule) import_module;
  decltype(&PyObject_GetAttrString) get_attribute;
  decltype(&PyCFunction_NewEx) new_function;
  decltype(&PyList_Append) list_append;
  decltype(&PyDict_GetItemString) dict_get;
  decltype(&PyDict_DelItemString) dict_delete;
  decltype(&PyArg_ParseTuple) parse_tuple;
  decltype(&PyLong_AsLong) as_long;
  decltype(&PyErr_Clear) clear_error;
  decltype(&Py_IncRef) add_reference;
  decltype(&Py_DecRef) drop_reference;
  PyObject* none;

  bool find() {
    return find_python_symbol(get_modules, "PyImport_GetModuleDict") &&
           find_python_symbol(import_module, "PyImport_ImportModule") &&
           find_python_symbol(get_attribute, "PyObject_GetAttrString") &&
           find_python_symbol(new_function, "PyCFunction_NewEx") &&
           find_python_symbol(list_append, "PyList_Append") &&
           find_python_symbol(dict_get, "PyDict_GetItemString") &&
           find_python_symbol(dict_delete, "PyDict_DelItemString") &&
           find_python_symbol(parse_tuple, "PyArg_ParseTuple") &&
           find_python_symbol(as_long, "PyLong_AsLong") &&
           find_python_symbol(clear_error, "PyErr_Clear") &&
           find_python_symbol(add_reference, "Py_IncRef") &&
           find_python_symbol(drop_reference, "Py_DecRef") &&
           find_python_symbol(none, "_Py_NoneStruct");
  }
};

PythonApi python_api;
Domain collection_domain;
RegisteredString collection_name;
/// The callback can be added in the middle of a collection.
thread_local bool is_in_collection = false;

PyObject* on_collection(PyObject* /*self*/, PyObject* arguments) {
  const char* phase = nullptr;
  PyObject* details = nullptr;
  if (python_api.parse_tuple(arguments, "sO", &phase, &details) == 0) return nullptr;
  if (std::exchange(is_in_collection, false)) pop_range(collection_domain, {});
  if (PyObject* generation = python_api.dict_get(details, "generation");
      generation != nullptr && std::string_view(phase) == "start") {
    const auto number = static_cast<uint64_t>(python_api.as_long(generation));
    const Message message{.registered = collection_name,
                          .has_attributes = true,
                          .attributes = {0, 0, 0, NVTX_PAYLOAD_TYPE_INT64, number}};
    is_in_collection = push_range(collection_domain, message) != kNoRange;
  }
  python_api.add_reference(python_api.none);
  return python_api.none;
}

bool add_collection_callback() {
  constexpr int kTakesTuple = 1;
  static PyMethodDef method{"gpuprof_garbage_collection", on_collection, kTakesTuple, nullptr};
  const bool was_imported = python_api.dict_get(python_api.get_modules(), "gc") != nullptr;
  PyObject* module = python_api.import_module("gc");
  PyObject* list = module != nullptr ? python_api.get_attribute(module, "callbacks") : nullptr;
  PyObject* function =
      list != nullptr ? python_api.new_function(&method, nullptr, nullptr) : nullptr;
  const bool is_added = function != nullptr && python_api.list_append(list, function) == 0;
  python_api.clear_error();
  // The list belongs to the interpreter, so the module need not stay.
  if (!was_imported && python_api.dict_delete(python_api.get_modules(), "gc") != 0)
    python_api.clear_error();
  for (PyObject* object : {function, list, module}) python_api.drop_reference(object);
  return is_added;
}

}  // namespace

void note_unwatched_collections() {
  current_process().note(spool::NoteRecord::kWarning, "no-python-gc",
                         "Python's garbage collections were not recorded: its gc module could not "
                         "be used");
}

void watch_garbage_collections() {
  const bool has_api = shielded([] {
    collection_domain = create_own_domain(kPythonDomain);
    collection_name = std::bit_cast<RegisteredString>(register_string(kGarbageCollection));
    return python_api.find();
  });
  if (!has_api || !add_collection_callback()) shielded(note_unwatched_collections);
}

}  // namespace gpuprof::collector
