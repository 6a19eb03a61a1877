#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace fleetflame {

// Owns a file descriptor, which is negative if opening failed.
class File {
 public:
  explicit File(int fd = -1) : fd_(fd) {}
  File(File&& other) noexcept : fd_(other.fd_) { other.fd_ = -1; }
  File& operator=(File&& other) noexcept;
  ~File();

  int fd() const { return fd_; }
  bool isOpen() const { return fd_ >= 0; }

 private:
  int fd_;
};

// The first 8 KiB of a file, or "" if it cannot be read.
std::string readSmallFile(const std::string& path);

// The names in a folder, without "." and "..".
std::vector<std::string> listFolder(const std::string& path);

// Writes under a hidden name, then renames. On failure leaves nothing behind and sets errno.
bool publishFile(const std::string& folder, const std::string& name, std::string_view content);

// Creates a folder and its parents, private to the user. On failure sets errno.
bool makeFolders(const std::string& path);

std::string workingDirectory();

// The text for the current errno.
std::string lastError();

}  // namespace fleetflame
