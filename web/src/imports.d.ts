// What the plugins in ../plugins give.

declare module "*?excerpt" {
  const lines: { content: string; color?: string }[][];
  export default lines;
}

declare module "*?figures" {
  const figures: { title: string; figure: string; text: string }[];
  export default figures;
}

declare module "*.csv.gz" {
  const text: string;
  export default text;
}
