#pragma once

#include <jvmti.h>

#include <memory>

#include "table/frame.h"

namespace fleetflame {

// A thread's Java frames as JVMTI gives them. They lie on the heap, since the calling thread may
// have little stack left.
class JvmtiStack {
 public:
  // Null is the calling thread. After an error, the only frame is a [walk failed] marker.
  jvmtiError take(jvmtiEnv* jvmti, jthread thread) {
    frames_.rewind(0);
    jint depth = 0;
    const jvmtiError error =
        jvmti->GetStackTrace(thread, 0, FrameBuffer::kCapacity, room_->found, &depth);
    if (error == JVMTI_ERROR_NONE) {
      frames_.pushAll(room_->found, depth);
    } else {
      frames_.push(Frame::marker(marker::kFailedInJava));
    }
    return error;
  }

  FrameBuffer& frames() { return frames_; }

 private:
  struct Room {
    jvmtiFrameInfo found[FrameBuffer::kCapacity];
    Frame frames[FrameBuffer::kCapacity];
  };

  std::unique_ptr<Room> room_{new Room};
  FrameBuffer frames_{room_->frames};
};

}  // namespace fleetflame
