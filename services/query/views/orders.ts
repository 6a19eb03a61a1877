export interface Cost {
  name: string;
  self: number;
  total: number;
}

export const byName = (a: { name: string }, b: { name: string }): number => (a.name < b.name ? -1 : 1);
export const bySelf = (a: Cost, b: Cost): number => b.self - a.self || b.total - a.total || byName(a, b);
export const byTotal = (a: Cost, b: Cost): number => b.total - a.total || b.self - a.self || byName(a, b);
