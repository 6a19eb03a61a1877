import { expect, test } from 'vitest';
import { joinReleases } from './release-lines.ts';

/** Takes samples by line for each version, newest first. */
function joined(releases) {
  const rows = Object.entries(releases).flatMap(([version, lines]) =>
    Object.entries(lines).map(([line, self]) => ({ version, line: Number(line), self, total: self })),
  );
  return Object.fromEntries(joinReleases(rows, 1).map(({ version = '', line, self }) => [version + line, self]));
}

test('releases whose lines agree add up, though their costs differ or chance hid a line', () => {
  expect(joined({ b: { 10: 900, 12: 100, 14: 2 }, a: { 10: 50, 12: 300 } })).toEqual({ 10: 950, 12: 400, 14: 2 });
  expect(joined({ b: { 12: 1 }, a: { 10: 900, 12: 100 } })).toEqual({ 10: 900, 12: 101 });
});

test('a release that moved a function keeps its own rows, however few its samples', () => {
  expect(joined({ c: { 11: 90, 12: 10 }, b: { 10: 80, 11: 10 }, a: { 10: 70, 11: 10 } })).toEqual({
    c11: 90,
    c12: 10,
    b10: 150,
    b11: 20,
  });
  expect(joined({ b: { 20: 1 }, a: { 10: 1 } })).toEqual({ b20: 1, a10: 1 });
});
