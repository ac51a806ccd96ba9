// How a builder's values cross the boundary: as ids, with -1 for an omitted operand.
#pragma once

#include "boundary.h"
#include "graph/builder.h"

namespace heddle::js {

Value valueAt(Builder& builder, int id);
Values valuesOf(Builder& builder, const val& ids);

/// The value's id. Each value that JavaScript sees has a name, so that a session can be asked for
/// it.
ValueId publish(Value value);
/// An omitted value has the id -1.
val publishAll(const Values& values);

}  // namespace heddle::js
