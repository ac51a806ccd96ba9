// What the plugins in ../plugins give.

declare module "*?excerpt" {
  const spans: { content: string; color?: string }[];
  export default spans;
}

declare module "*?figures" {
  const figures: { title: string; text: string }[];
  export default figures;
}

declare module "*.csv.gz" {
  const text: string;
  export default text;
}
