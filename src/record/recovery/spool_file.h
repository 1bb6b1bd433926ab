#pragma once

#include <string>

#include "base/system/file.h"
#include "inject/spool/layout.h"

namespace gpuprof::record {

/// A new spool that only this user can open. It is removed unless keep() is called.
class SpoolFile : Pinned {
 public:
  /// With no `folder`, takes tmpfs if that has room to spare, and else a local disk.
  SpoolFile(const std::string& folder, uint64_t size, const spool::Settings& settings);
  ~SpoolFile();

  const std::string& path() const { return file_.name(); }
  /// Leads to the file while this process lives, even if path() does not.
  std::string descriptor_path() const;
  const spool::Spool& spool() const { return spool_; }
  spool::Header& header() const { return spool_.header(); }

  void set_owner_folder(const std::string& path) const;

  /// Leaves it for `gpuprof recover`.
  void keep() { is_kept_ = true; }

 private:
  File file_;
  spool::Spool spool_;
  bool is_kept_ = false;
};

/// Tells any writers that are left to stop, and deletes the file if it is a spool.
void remove_spool(const std::string& path);

}  // namespace gpuprof::record
