// Lets a factorization work on its next panel beside the update by the current one.
#pragma once

#include "core/factor/blocking.h"
#include "worker/device/factor_kernels.h"
#include "worker/linalg/context.h"

namespace tilewise {

// While it lasts, the stream for panels runs beside the main one. Declare it after the memory that
// those kernels use. A panel that must travel stays on the main stream, which transfers follow.
class LookAhead {
 public:
  LookAhead(Context& ctx, const Distribution& matrix)
      : main_(ctx.stream()), panels_(HeldWhole(matrix) ? main_.factors().urgent() : main_) {
    CatchUp();
  }
  LookAhead(const LookAhead&) = delete;
  LookAhead& operator=(const LookAhead&) = delete;
  ~LookAhead() {
    main_.Wait(*panels_.Record());
    main_.Fail(panels_.status());
  }

  Stream& stream() const { return panels_; }
  // Later work on panels follows what the main stream has been given so far.
  void CatchUp() const { panels_.Wait(*main_.Record()); }

 private:
  Stream& main_;
  Stream& panels_;
};

}  // namespace tilewise
