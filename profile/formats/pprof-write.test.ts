import { expect, test } from 'vitest';
import { treeOf } from '../../test/support/stacks.ts';
import { FrameTable } from '../frame-table.ts';
import { classTag, threadTag } from '../model.ts';
import { importDecodedPprof } from './pprof-import.ts';
import { readPprof } from './pprof-read.ts';
import { writePprof } from './pprof-write.ts';

function exported() {
  const table = new FrameTable();
  const [main, render] = ['a.B.main', 'a.B.render'].map((name) => table.keyOf({ name, file: '', kind: 'java' }));
  const [thread, bytes, text] = [threadTag('web'), classTag('byte[]'), classTag('a.Text')].map((tag) =>
    table.keyOf(tag),
  );
  const tree = treeOf([
    [[thread, main, render, bytes], 30],
    [[main, render, text], 20],
    [[thread, main], 10],
  ]);
  return readPprof(writePprof({ tree, table }, { type: 'alloc', unit: 'bytes', fromMs: 0, toMs: 1 }, () => {}));
}

function importedStacks(pprof) {
  const { stacks, functions, weights } = importDecodedPprof(pprof).profiles[0].profile;
  const namesOf = (stack) => stack.filter((_, i) => i % 2 === 0).map((index) => functions[index].name);
  return stacks.map((stack, i) => `${namesOf(stack).join(';')} ${weights[i]}`).sort();
}

test('a class is a label, so that its function keeps the flat weight', () => {
  const pprof = exported();
  const samples = [...pprof.samples()].map(({ locations, values, labels }) => ({
    leaf: pprof.locations[locations[0]].lines[0].function.name,
    weight: values[0],
    ...Object.fromEntries(labels),
  }));
  expect(samples.sort((a, b) => b.weight - a.weight)).toEqual([
    { leaf: 'a.B.render', weight: 30, thread: 'web', class: 'byte[]' },
    { leaf: 'a.B.render', weight: 20, class: 'a.Text' },
    { leaf: 'a.B.main', weight: 10, thread: 'web' },
  ]);
});

test('an import gives the classes back', () => {
  expect(importedStacks(exported())).toEqual([
    '[thread: web];a.B.main 10',
    '[thread: web];a.B.main;a.B.render;[class: byte[]] 30',
    'a.B.main;a.B.render;[class: a.Text] 20',
  ]);
});

test("another tool's label named class is left out", () => {
  const pprof = exported();
  for (const location of pprof.locations) location.mapping = '/usr/bin/app';
  expect(importedStacks(pprof).join()).not.toContain('[class');
});
