#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <string_view>

#include "base/files.h"

namespace fleetflame {

// Creates the spool and its subfolders, and returns its absolute path. `option` is empty for the
// user's default. Throws a Refusal.
std::string prepareSpool(const std::string& option);

// Empties the oldest ended runs until the rest fit the limit. Returns the windows deleted.
int64_t evictEndedRuns(const std::string& spool, int64_t limitBytes);

// This JVM's folder in the spool; see docs/spool.md.
class RunFolder {
 public:
  // Throws a Refusal if the folder cannot be written.
  RunFolder(std::string spoolOption, const std::string& runId, std::string runJson,
            int64_t limitBytes);

  // Drops the oldest uncollected windows until `bytes` more fit the limit.
  void makeRoom(size_t bytes);
  void writeWindow(int64_t sequence, const char* type, std::string_view pprof, int64_t samples);
  void countDropped(const std::string& type, int64_t samples);
  void writeEnd(int64_t windows);
  // Writes any file whole, and returns whether it could.
  bool publish(const std::string& name, std::string_view content);

  const std::string& spool() const { return spool_; }
  const std::string& path() const { return path_; }
  int64_t droppedWindows() const { return droppedWindows_; }
  int64_t droppedSamples() const { return droppedSamples_; }
  int64_t droppedSamplesOf(const std::string& type) { return droppedByType_[type]; }

 private:
  struct Written {
    std::string path;
    const char* type;
    int64_t bytes;
    int64_t samples;
  };

  bool create();

  std::string spoolOption_;
  std::string spool_;
  std::string path_;
  std::string runJson_;
  int64_t limitBytes_;
  File lock_;  // Held for life, so that other agents can tell a live run from an ended one.
  std::deque<Written> written_;
  int64_t writtenBytes_ = 0;
  int64_t droppedWindows_ = 0;
  int64_t droppedSamples_ = 0;
  std::map<std::string, int64_t> droppedByType_;
  bool warned_ = false;
};

}  // namespace fleetflame
