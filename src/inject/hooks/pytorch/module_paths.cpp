#include "inject/hooks/pytorch/module_paths.h"

#include <algorithm>
#include <deque>
#include <map>
#include <optional>
#include <unordered_map>
#include <unordered_set>

namespace gpuprof::pytorch {
namespace {

/// Modules can hold each other in a circle.
constexpr int kDeepestPath = 64;

struct NamedRoot {
  WeakReference module;
  std::string name;
};

/// The latest module of some class and caller that nothing held.
struct Stray {
  WeakReference module;
  uint64_t serial = 0;
};

struct Registry {
  std::unordered_map<const PyObject*, KnownModule> modules;
  /// The keys of `modules`, by their serials.
  std::map<uint64_t, const PyObject*> by_age;
  std::map<std::pair<const Label*, std::string>, Stray> strays;
  uint64_t last_serial = 0;
  size_t purge_at = 1024;
  std::map<std::pair<std::string, std::string>, Label> labels;
  std::vector<NamedRoot> roots;
  std::vector<PyTypeObject*> wrapper_classes;
  PyObject* children_key = PyUnicode_InternFromString("_modules");
  PyObject* parameters_key = PyUnicode_InternFromString("_parameters");
  PyObject* replica_key = PyUnicode_InternFromString("_is_replica");
  PyObject* training_key = PyUnicode_InternFromString("training");
};

/// Never destroyed, since modules can run during exit.
Registry& registry() {
  static auto* instance = new Registry;
  return *instance;
}

/// Calls `visit(name, child)` until it gives true.
template <class Visit>
bool any_entry(PyObject* module, PyObject* key, Visit visit) {
  const Reference entries = own_attribute(module, key);
  PyObject* name = nullptr;
  PyObject* value = nullptr;
  for (ssize_t at = 0; entries && PyDict_Next(entries.get(), &at, &name, &value) != 0;) {
    if (value != &_Py_NoneStruct && visit(name, value)) return true;
  }
  return false;
}

template <class Visit>
bool any_child(PyObject* module, Visit visit) {
  return any_entry(module, registry().children_key, visit);
}

/// The first three are the names in torch.compile's, FSDP's and checkpointing's wrappers.
bool is_wrapped_child(PyObject* parent, std::string_view name) {
  return name == "_orig_mod" || name == "_fsdp_wrapped_module" ||
         name == "_checkpoint_wrapped_module" ||
         (name == "module" && std::ranges::any_of(registry().wrapper_classes, [&](auto* type) {
            return PyType_IsSubtype(parent->ob_type, type) != 0;
          }));
}

std::string path_step(PyObject* parent, PyObject* name) {
  const std::string_view text = text_of(name);
  return is_wrapped_child(parent, text) ? "" : std::string(".").append(text);
}

Reference unwrapped(PyObject* module) {
  Reference inner = Reference::to(module);
  for (int depth = 0; depth < kDeepestPath; ++depth) {
    Reference next;
    any_child(inner.get(), [&](PyObject* name, PyObject* child) {
      if (is_wrapped_child(inner.get(), text_of(name))) next = Reference::to(child);
      return static_cast<bool>(next);
    });
    if (!next) break;
    inner = std::move(next);
  }
  return inner;
}

/// The shortest path down from `ancestor`, such as ".layers.3".
std::optional<std::string> path_below(PyObject* ancestor, const PyObject* module) {
  std::deque<std::pair<Reference, std::string>> waiting;
  std::unordered_set<const PyObject*> seen;
  waiting.emplace_back(Reference::to(ancestor), "");
  for (; !waiting.empty(); waiting.pop_front()) {
    PyObject* parent = waiting.front().first.get();
    std::string& path = waiting.front().second;
    if (any_child(parent, [&](PyObject* name, const PyObject* child) {
          if (child == module) path += path_step(parent, name);
          return child == module;
        }))
      return path;
    any_child(parent, [&](PyObject* name, PyObject* child) {
      if (seen.insert(child).second)
        waiting.emplace_back(Reference::to(child), path + path_step(parent, name));
      return false;
    });
  }
  return std::nullopt;
}

/// Those with a serial above `after`. A copy, since reading an attribute can start the garbage
/// collector, and so run any code.
std::vector<std::pair<uint64_t, Reference>> living_modules(uint64_t after = 0) {
  const Registry& all = registry();
  std::vector<std::pair<uint64_t, Reference>> living;
  for (auto at = all.by_age.upper_bound(after); at != all.by_age.end(); ++at) {
    if (Reference module = all.modules.at(at->second).module.lock())
      living.emplace_back(at->first, std::move(module));
  }
  return living;
}

/// Gives the module that no other holds, and puts the path down from it in `path`. Of several
/// holders the oldest is taken, as later ones tend to be views of a part.
Reference climb_to_root(PyObject* module, std::string& path) {
  const auto living = living_modules();
  std::vector<PyObject*> climbed = {module};
  for (bool has_holder = true; has_holder;) {
    PyObject* holder = nullptr;
    uint64_t oldest = UINT64_MAX;
    std::string step;
    for (const auto& entry : living) {
      PyObject* other = entry.second.get();
      if (entry.first > oldest || std::ranges::find(climbed, other) != climbed.end()) continue;
      any_child(other, [&](PyObject* name, const PyObject* child) {
        if (child != climbed.back()) return false;
        holder = other;
        oldest = entry.first;
        step = path_step(other, name);
        return true;
      });
    }
    has_holder = holder != nullptr;
    if (has_holder) climbed.push_back(holder);
    path.insert(0, step);
  }
  return Reference::to(climbed.back());
}

bool has_entries(PyObject* module, PyObject* key) {
  return any_entry(module, key, [](PyObject* /*name*/, PyObject* /*value*/) { return true; });
}

/// Whether the module is made on the fly, as in `nn.Softmax()(x)`. A search for its holder would
/// read the whole model on every call. So once one like it has died with no holder, only the caller
/// and the modules made since are read.
bool is_temporary(PyObject* module, const KnownModule& known, PyObject* caller, const Stray& last) {
  if (last.serial == 0 || known.serial < last.serial || !last.module.is_dead()) return false;
  // It may be a new part of an old model, such as a head.
  if (!known.is_made_in_forward && has_entries(module, registry().parameters_key)) return false;
  const auto holds_it = [module](PyObject* other) {
    return any_child(
        other, [module](PyObject* /*name*/, const PyObject* child) { return child == module; });
  };
  return (caller == nullptr || !holds_it(caller)) &&
         std::ranges::none_of(living_modules(last.serial),
                              [&](const auto& entry) { return holds_it(entry.second.get()); });
}

/// The class's name. A second living model of that class is "Name#2", so that a teacher and its
/// student are not added together.
std::string root_name(PyObject* root) {
  const Reference model = unwrapped(root);
  std::string plain(class_name(model.get()));
  if (own_attribute(model.get(), registry().replica_key) ||
      (!has_entries(model.get(), registry().children_key) &&
       !has_entries(model.get(), registry().parameters_key)))
    return plain;
  NamedRoot fresh{{}, plain};
  fresh.module.reset(model.get());
  std::vector<NamedRoot>& roots = registry().roots;
  std::erase_if(roots, [](NamedRoot& other) {
    if (!other.module.is_dead()) return false;
    other.module.reset();
    return true;
  });
  for (const NamedRoot& other : roots) {
    if (!other.module.is(model.get())) continue;
    fresh.module.reset();
    return other.name;
  }
  for (int number = 2; std::ranges::count(roots, fresh.name, &NamedRoot::name) > 0; ++number)
    fresh.name = plain + "#" + std::to_string(number);
  return roots.emplace_back(std::move(fresh)).name;
}

std::string find_path(PyObject* module, const KnownModule& known, RunningModule caller) {
  if (caller.label == nullptr && !known.labels.empty()) return known.labels.front().second->path;
  if (module == caller.address) return caller.label->path;
  const auto found = registry().modules.find(caller.address);
  const Reference parent =
      found != registry().modules.end() ? found->second.module.lock() : Reference();
  Stray& stray = registry().strays[{caller.label, std::string(class_name(module))}];
  std::string path;
  Reference root = Reference::to(module);
  if (!is_temporary(module, known, parent.get(), stray)) {
    if (const auto below = parent ? path_below(parent.get(), module) : std::nullopt)
      return caller.label->path + *below;
    if (!known.is_made_in_forward || caller.label == nullptr) root = climb_to_root(module, path);
  }
  if (root.get() == module) {
    stray.module.reset(module);
    stray.serial = known.serial;
  }
  // One that nothing holds is counted as a part of its caller.
  if (path.empty() && caller.label != nullptr)
    return (caller.label->path + ".").append(class_name(unwrapped(module).get()));
  return root_name(root.get()) + path;
}

std::string class_payload(std::string_view name) {
  std::string payload = R"("class":")";
  for (const char letter : name) {
    if (letter == '"' || letter == '\\') payload += '\\';
    payload += static_cast<unsigned char>(letter) < ' ' ? ' ' : letter;
  }
  return payload += '"';
}

void forget_dead_modules() {
  auto& modules = registry().modules;
  for (auto at = modules.begin(); at != modules.end();) {
    const bool is_dead = at->second.module.is_dead();
    if (is_dead) {
      at->second.module.reset();
      registry().by_age.erase(at->second.serial);
    }
    at = is_dead ? modules.erase(at) : std::next(at);
  }
  registry().purge_at = std::max(registry().purge_at, 2 * modules.size());
}

}  // namespace

void add_wrapper_class(PyObject* type) {
  Py_IncRef(type);
  registry().wrapper_classes.push_back(reinterpret_cast<PyTypeObject*>(type));
}

KnownModule& note_module(PyObject* module, bool is_in_forward) {
  Registry& all = registry();
  const auto found = all.modules.find(module);
  if (found != all.modules.end() && !found->second.module.is_dead()) return found->second;
  // First, since it can start the garbage collector, and so let another thread in.
  WeakReference weak;
  weak.reset(module);
  if (all.modules.size() >= all.purge_at) forget_dead_modules();
  KnownModule& known = all.modules[module];
  known.module.reset();
  all.by_age.erase(known.serial);
  all.by_age.emplace(++all.last_serial, module);
  return known = {weak, all.last_serial, is_in_forward, false, {}};
}

const Label& label_of(PyObject* module, KnownModule& known, RunningModule caller) {
  for (const auto& [callers, label] : known.labels) {
    if (callers == caller.label) return *label;
  }
  Label fresh{find_path(module, known, caller), class_payload(class_name(unwrapped(module).get()))};
  const Label& label =
      registry().labels.try_emplace({fresh.path, fresh.payload}, fresh).first->second;
  known.labels.emplace_back(caller.label, &label);
  return label;
}

bool is_in_training_mode(PyObject* module) {
  return own_attribute(module, registry().training_key).get() == &_Py_TrueStruct;
}

}  // namespace gpuprof::pytorch
