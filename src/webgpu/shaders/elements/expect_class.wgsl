// heddle.ExpectClass: passes on labels, and reports one that is no class.

struct Parameters { classes: u32 }

fn element(i: u32) {
  let label = load0(i);
  if (label.y != 0 || label.x >= u.p.classes) { reportIndex(label, u.p.classes); }
  store0(i, label);
}
