// Makes each garbage collection a range, by a function in gc.callbacks.

#include "inject/nvtx/nvtx_events.h"
#include "inject/python/interpreter.h"

namespace gpuprof::collector {
namespace {

struct PythonObject;
using Object = PythonObject*;

/// `PyMethodDef`
struct PythonMethod {
  const char* name;
  Object (*function)(Object self, Object arguments);
  int flags;
  const char* doc;
};

/// All are in the stable ABI.
struct PythonApi {
  int (*add_pending_call)(int (*)(void*), void*);
  int (*at_exit)(void (*)());
  Object (*get_modules)();
  Object (*import_module)(const char*);
  Object (*get_attribute)(Object, const char*);
  Object (*new_function)(PythonMethod*, Object, Object);
  int (*list_append)(Object, Object);
  Object (*dict_get)(Object, const char*);
  int (*dict_delete)(Object, const char*);
  int (*parse_tuple)(Object, const char*, ...);
  long (*as_long)(Object);
  void (*clear_error)();
  void (*add_reference)(Object);
  void (*drop_reference)(Object);
  Object none;

  bool find() {
    return find_python_symbol(add_pending_call, "Py_AddPendingCall") &&
           find_python_symbol(at_exit, "Py_AtExit") &&
           find_python_symbol(get_modules, "PyImport_GetModuleDict") &&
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
bool is_watching_collections = false;
Domain collection_domain;
RegisteredString collection_name;
/// The callback can be added in the middle of a collection.
thread_local bool is_in_collection = false;

Object on_collection(Object /*self*/, Object arguments) {
  const char* phase = nullptr;
  Object details = nullptr;
  if (python_api.parse_tuple(arguments, "sO", &phase, &details) == 0) return nullptr;
  if (std::exchange(is_in_collection, false)) pop_range(collection_domain, {});
  if (Object generation = python_api.dict_get(details, "generation");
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
  static PythonMethod method{"gpuprof_garbage_collection", on_collection, kTakesTuple, nullptr};
  const bool was_imported = python_api.dict_get(python_api.get_modules(), "gc") != nullptr;
  Object module = python_api.import_module("gc");
  Object list = module != nullptr ? python_api.get_attribute(module, "callbacks") : nullptr;
  Object function = list != nullptr ? python_api.new_function(&method, nullptr, nullptr) : nullptr;
  const bool is_added = function != nullptr && python_api.list_append(list, function) == 0;
  python_api.clear_error();
  // The list belongs to the interpreter, so the module need not stay.
  if (!was_imported && python_api.dict_delete(python_api.get_modules(), "gc") != 0)
    python_api.clear_error();
  for (Object object : {function, list, module}) python_api.drop_reference(object);
  return is_added;
}

void note_unwatched_collections() {
  current_process().note(spool::NoteRecord::kWarning, "no-python-gc",
                         "Python's garbage collections were not recorded: its gc module could not "
                         "be used");
}

/// A program that embeds Python can start it again.
void on_interpreter_end() {
  is_watching_collections = false;
  forget_all_code();
  leave_gil();
}

int start_watching_collections(void* /*unused*/) {
  python_api.at_exit(on_interpreter_end);
  if (!add_collection_callback()) shielded(note_unwatched_collections);
  return 0;
}

}  // namespace

// Python's objects cannot be used in the middle of taking the GIL, so that is left to a call which
// the interpreter makes at its next instruction.
void watch_garbage_collections() {
  if (is_watching_collections || interpreter.is_initialized() == 0) [[likely]]
    return;
  is_watching_collections = true;
  shielded([] {
    collection_domain = create_own_domain(kPythonDomain);
    collection_name = std::bit_cast<RegisteredString>(register_string(kGarbageCollection));
    if (!python_api.find() || python_api.add_pending_call(start_watching_collections, nullptr) != 0)
      note_unwatched_collections();
  });
}

}  // namespace gpuprof::collector
