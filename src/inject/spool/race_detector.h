#pragma once

// NOLINTBEGIN(readability-identifier-naming): ThreadSanitizer chose the names.
extern "C" [[gnu::weak, gnu::visibility("default")]] void AnnotateIgnoreWritesBegin(
    const char* file, int line);
extern "C" [[gnu::weak, gnu::visibility("default")]] void AnnotateIgnoreWritesEnd(const char* file,
                                                                                  int line);
// NOLINTEND(readability-identifier-naming)

namespace gpuprof::spool {

/// A target's ThreadSanitizer sees our calls of memcpy and the like, but not the atomics that order
/// them, and would report races. Telling it of that order would hide the target's own.
class HiddenFromRaceDetector {
 public:
  HiddenFromRaceDetector() { begin(); }
  HiddenFromRaceDetector(const HiddenFromRaceDetector&) = delete;
  HiddenFromRaceDetector& operator=(const HiddenFromRaceDetector&) = delete;
  ~HiddenFromRaceDetector() { end(); }

  static void begin() { call(AnnotateIgnoreWritesBegin); }
  static void end() { call(AnnotateIgnoreWritesEnd); }

 private:
  // Built with the sanitizer ourselves, we want to be checked.
  static void call([[maybe_unused]] void (*annotation)(const char*, int)) {
#if !defined(__SANITIZE_THREAD__)
    if (annotation != nullptr) [[unlikely]]
      annotation("", 0);
#endif
  }
};

}  // namespace gpuprof::spool
