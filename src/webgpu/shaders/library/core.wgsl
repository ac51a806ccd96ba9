// What every shader has: its uniforms, its entry point, and views. A shader gets those declarations
// of this folder that it mentions. `@each(T: a b)` repeats the next one for each word.

// The layout of uniforms.h.
struct Uniforms {
  count: u32,
  check: u32,
  lines: u32,
  lineLength: u32,
  lanes: u32,
  laneStride: u32,
  firstGroup: u32,
  round: u32,
  @align(16) @size(192) p: Parameters,
  constants: array<vec4f, 8>,
  // For each view its offset, its first axis in this array and its rank. An axis has a size and a
  // stride.
  views: array<vec4u, 122>,
}

// For a shader that declares none.
struct Parameters { unused: u32 }

@group(0) @binding(0) var<uniform> u: Uniforms;

// Workgroups fill two dimensions, since one holds only 65,535.
@compute @workgroup_size(128)
fn eachElement(@builtin(workgroup_id) id: vec3u, @builtin(num_workgroups) grid: vec3u,
               @builtin(local_invocation_index) thread: u32) {
  let i = (u.firstGroup + id.y * grid.x + id.x) * 128 + thread;
  if (i < u.count) { element(i); }
}

@compute @workgroup_size(THREADS)
fn eachWorkgroup(@builtin(workgroup_id) id: vec3u, @builtin(num_workgroups) grid: vec3u,
                 @builtin(local_invocation_index) thread: u32) {
  let group = u.firstGroup + id.y * grid.x + id.x;
  if (group < u.count) { cooperate(group, thread); }
}

// Here threads are numbered subgroup by subgroup, which `local_invocation_index` does not promise.
@compute @workgroup_size(THREADS)
fn eachWorkgroupOfSubgroups(@builtin(workgroup_id) id: vec3u, @builtin(num_workgroups) grid: vec3u,
                            @builtin(subgroup_id) subgroup: u32, @builtin(subgroup_size) size: u32,
                            @builtin(subgroup_invocation_id) member: u32) {
  let group = u.firstGroup + id.y * grid.x + id.x;
  if (group < u.count) { cooperate(group, (subgroup * size + member) % THREADS); }
}

const STEPS = vec4u(0, 1, 2, 3);

// Where a view's element lies. Negative strides work by wrapping around.
fn locate(view: u32, index: u32) -> u32 {
  let header = u.views[view];
  var place = header.x;
  var rest = index;
  for (var axis = header.y + header.z - 1; axis > header.y; axis--) {
    let sizeAndStride = u.views[axis];
    let outer = rest / sizeAndStride.x;
    place += (rest - outer * sizeAndStride.x) * sizeAndStride.y;
    rest = outer;
  }
  return place + rest * u.views[header.y].y;
}
