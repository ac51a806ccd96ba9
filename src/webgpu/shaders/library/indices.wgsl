// Checked indices. A bad one fails the run when its outputs are read back.

// `Fault` in device.cpp, which is read back with the outputs.
struct Fault { check: atomic<u32>, size: u32, index: vec2u }

@group(0) @binding(FAULT_BINDING) var<storage, read_write> firstFault: Fault;

const NOWHERE = 0xffffffffu;

fn reportIndex(index: vec2u, size: u32) {
  // The load keeps a later dispatch from replacing the number, and the exchange picks a thread.
  if (atomicLoad(&firstFault.check) == 0 && atomicExchange(&firstFault.check, u.check) == 0) {
    firstFault.size = size;
    firstFault.index = index;
  }
}

// A result that tells the host whether there is a report to read: see Dispatch::relaysFaults.
fn orFault(result: i32) -> i32 {
  const RELAYED_FAULT = 0x80000000u;
  return select(result, bitcast<i32>(RELAYED_FAULT), atomicLoad(&firstFault.check) != 0);
}

// An int64 index as a position along an axis; a negative one counts from the end.
fn positionOf(index: vec2u, size: u32) -> u32 {
  let position = select(index, Add_int64(index, vec2u(size, 0)), i32(index.y) < 0);
  if (position.y == 0 && position.x < size) { return position.x; }
  reportIndex(index, size);
  return NOWHERE;
}

// For gathers and scatters, the element of the data that is paired with element i, or NOWHERE.
// indexing.cpp describes the views. Operand 1 holds the indices, and WIDEN makes one an int64.
fn picked(i: u32) -> u32 {
  var place = locate(0, i);
  let first = locate(1, i);
  let axes = u.views[2];
  for (var j = 0u; j < axes.z; j++) {
    let axis = u.views[axes.y + j];
    let position = positionOf(WIDEN(load1(first + j)), axis.x);
    if (position == NOWHERE) { return NOWHERE; }
    place += position * axis.y;
  }
  return place;
}
