// Digits in several hands, as the strokes of a pen on paper of 100 × 100.

/** Part of an ellipse, clockwise from `from` to `to` degrees, where 0 points right. */
function arc(x, y, radiusX, radiusY, from, to) {
  return Array.from({ length: 9 }, (_, i) => {
    const angle = ((from + ((to - from) * i) / 8) * Math.PI) / 180;
    return [x + radiusX * Math.cos(angle), y + radiusY * Math.sin(angle)];
  });
}

const line = (text) => text.split(" ").map((point) => point.split(",").map(Number));

/** Each is a digit and its strokes. */
export const UPRIGHT = [
  [0, [arc(50, 50, 22, 36, -90, 270)]],
  [1, [line("50,12 50,88")]],
  [1, [line("34,32 54,12 54,88")]],
  [2, [[...arc(50, 32, 21, 19, -170, 30), ...line("28,86 76,86")]]],
  [3, [[...arc(48, 31, 20, 18, -150, 90), ...arc(48, 68, 23, 19, -90, 150)]]],
  [4, [line("34,12 26,56 76,56"), line("62,14 62,88")]],
  [4, [line("62,88 62,12 22,64 78,64")]],
  [5, [[...line("72,14 34,14 31,48"), ...arc(48, 65, 24, 22, -125, 145)]]],
  [6, [[...line("62,12 44,26 32,48"), ...arc(50, 68, 20, 19, 180, -170)]]],
  [7, [line("26,15 74,15 44,88")]],
  [7, [line("26,15 74,15 44,88"), line("38,52 76,52")]],
  [8, [arc(50, 30, 18, 17, 90, 450), arc(50, 68, 22, 20, -90, 270)]],
  [9, [[...arc(49, 32, 20, 19, 0, 360), ...line("68,60 64,88")]]],
  [9, [[...arc(49, 32, 20, 19, 0, 360), ...arc(47, 62, 23, 26, -20, 135)]]],
];

/** The same digits, with each point moved. */
export const moved = (digits, move) =>
  digits.map(([digit, strokes]) => [digit, strokes.map((stroke) => stroke.map(move))]);
