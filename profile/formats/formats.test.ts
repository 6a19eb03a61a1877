import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { fuzz } from '../../test/support/imported.ts';
import { folded, keyedStacks, SEEDED, treeOf } from '../../test/support/stacks.ts';
import { FrameTable } from '../frame-table.ts';
import { MAX_STACK_DEPTH, threadTag } from '../model.ts';
import { importCollapsed } from './collapsed-read.ts';
import { writeCollapsed } from './collapsed-write.ts';
import { writeCsv } from './csv-write.ts';
import { importedFunction } from './frame-names.ts';
import { importPprof } from './pprof-import.ts';
import { typeRecipes } from './pprof-types.ts';
import { writePprof } from './pprof-write.ts';
import { writeSpeedscope } from './speedscope-write.ts';

const unlimited = () => {};
const textOf = (bytes) => Buffer.from(bytes).toString();

function foldedFile({ profiles: [{ profile }] }, withLines = false) {
  const nameAt = (stack, i) => profile.functions[stack[i]].name + (withLines ? `:${stack[i + 1]}` : '');
  return folded(
    profile.stacks.map((stack, s) => [stack.flatMap((_, i) => (i % 2 ? [] : nameAt(stack, i))), profile.weights[s]]),
  );
}

describe('collapsed text', () => {
  test.each([
    'main;work item 3\nmain 1\n',
    'main;work item 3\r\nmain 1',
    'main;work item 3\rmain 1\r',
    '\n# 4 samples, total 4\n#note\n  main; work item\t3  \n\n\nmain   1.0\n',
    'main;work item 1\nmain 1\nmain;work item 2\nunused 0\n',
  ])('%j gives the same stacks', (text) => {
    expect(foldedFile(importCollapsed(text))).toEqual({ 'main;work item': 3e7, main: 1e7 });
  });

  test.each(['main;work', 'main -3', 'main 1e3', 'main 1,000', '42'])('%j is refused with its line', (line) => {
    expect(() => importCollapsed(`main 1\n\n${line}\n`)).toThrow('line 3 ends in');
  });

  test('counts are samples only for timed types', () => {
    expect(foldedFile(importCollapsed('a 5', 'wall', 20))).toEqual({ a: 250e6 });
    expect(foldedFile(importCollapsed('a 5', 'alloc'))).toEqual({ a: 5 });
    expect(() => importCollapsed('a 5', 'alloc', 100)).toThrow('takes no rate');
  });

  test("async-profiler's last frame of an allocation is its class", () => {
    const text = 'a/B.c_[j];byte[]_[k] 8\na/B.c;java.util.Map$Entry_[i] 4\na/B.c;a/B.d_[i] 2\n';
    expect(foldedFile(importCollapsed(text, 'alloc'))).toEqual({
      'a.B.c;[class: byte[]]': 8,
      'a.B.c;[class: java.util.Map$Entry]': 4,
      'a.B.c;a.B.d': 2,
    });
  });

  test('damaged text is read or refused, and never breaks the reader', () => {
    const sound = Buffer.from('# note\n[main tid=1];a/B$$Lambda$1/0x00000008.c_[j];[B_[i] 12.5\r\nlibc.so.6.read 3\n');
    expect(fuzz(sound, (bytes) => importCollapsed(textOf(bytes), 'alloc'), 3000)).toBeGreaterThan(300);
  });

  test('an overdeep stack keeps its thread, its leaf and its weight', () => {
    const [[path, weight]] = Object.entries(foldedFile(importCollapsed(`[main tid=1];${'deep;'.repeat(9000)}leaf 2`)));
    const frames = path.split(';');
    expect([frames.length, frames[0], frames[1], frames.at(-1), weight]).toEqual([
      MAX_STACK_DEPTH,
      '[thread: main]',
      '[truncated]',
      'leaf',
      2e7,
    ]);
  });
});

test.each([
  ['java/util/HashMap.get_[j]', 'java.util.HashMap.get', 'java'],
  ['java/util/regex/Pattern$Slice.match', 'java.util.regex.Pattern$Slice.match', 'java'],
  ['shop/Cart$$Lambda$12/0x0000000800c01000.run_[i]', 'shop.Cart$$Lambda.run', 'java'],
  ['compress/flate.NewWriter', 'compress/flate.NewWriter', 'unknown'],
  ['shop/Cart$$Lambda_.run', 'shop.Cart$$Lambda.run', 'java'],
  ['libjvm.so.Parker::park', 'Parker::park', 'jvm'],
  ['libc.so.6`read', 'read', 'native'],
  ['libc.so.6', 'libc.so.6', 'unknown'],
  ['.unknown_Java', '[unknown_Java]', 'marker'],
  ['/tmp/librocksdbjni1234567890123456789.so', 'librocksdbjni.so', 'native'],
  ['do_syscall_64_[k]', 'do_syscall_64', 'kernel'],
  ['[pool-1-thread-7 tid=81]', '[thread: pool-N-thread-N]', 'thread'],
  ['[unknown_Java]', '[unknown_Java]', 'marker'],
])('the frame %s is imported as %s', (text, name, kind) => {
  expect(importedFunction(text)).toMatchObject({ name, kind });
});

test.each([
  ['samples/count cpu/nanoseconds', 'cpu/nanoseconds', ['cpu/nanoseconds×1']],
  ['samples/count', 'cpu/microseconds', ['cpu/nanoseconds×5000']],
  ['samples/count', '/', ['samples/count×1']],
  ['sample/count wall/microseconds', 'wall/microseconds', ['wall/nanoseconds×1000']],
  [
    'alloc_objects/count alloc_space/bytes inuse_space/bytes',
    'space/bytes',
    ['alloc_objects/count×1', 'alloc/bytes×1', 'inuse_space/bytes×1'],
  ],
  ['cpu/count', '/', ['cpu/nanoseconds×10000000']],
  ['allocations/bytes locks/nanoseconds', '/', ['alloc/bytes×1', 'lock/nanoseconds×1']],
  ['cpu/cycles', '/', ['cpu_cycles/cycles×1']],
])('the pprof types %s with a period in %s become %s', (sampleTypes, periodType, expected) => {
  const valueType = (text) => ({ type: text.split('/')[0], unit: text.split('/')[1] });
  const { recipes } = typeRecipes({
    sampleTypes: sampleTypes.split(' ').map(valueType),
    periodType: valueType(periodType),
    period: 5,
  });
  expect(recipes.map(({ type, unit, scale }) => `${type}/${unit}×${scale}`)).toEqual(expected);
});

describe('exports', () => {
  const table = new FrameTable();
  for (const name of ['a.B.c', 'with space', 'ünï', '"quoted"', 'e', 'f'])
    table.keyOf({ name, file: 'B.java', kind: 'native' }, name.length);
  const thread = table.keyOf(threadTag('main'));
  const inThread = (stacks) => stacks.map(([keys, weight]) => [[thread, ...keys], weight]);
  const pprofOf = (stacks) =>
    writePprof(
      { tree: treeOf(stacks), table },
      { type: 'cpu', unit: 'nanoseconds', fromMs: 1.9e12, toMs: 1.9e12 + 5 },
      unlimited,
    );

  test('each format reads back as the same stacks', () => {
    fc.assert(
      fc.property(keyedStacks.map(inThread), (stacks) => {
        const named = (nameOf) =>
          folded(stacks.map(([keys, weight]) => [keys.map((key) => nameOf(table.frames[key])), weight]));
        const tree = { tree: treeOf(stacks), table };
        expect(foldedFile(importCollapsed(textOf(writeCollapsed(tree, unlimited)), 'cpu', 1e9))).toEqual(
          named(({ name }) => name),
        );
        const pprof = importPprof(pprofOf(stacks));
        expect(foldedFile(pprof, true)).toEqual(named(({ name, line }) => `${name}:${line}`));
        expect([pprof.startMs, pprof.durationMs]).toEqual([1.9e12, 5]);
        const { shared, profiles } = JSON.parse(
          textOf(writeSpeedscope(tree, { name: 'cpu', unit: 'nanoseconds' }, unlimited)),
        );
        const samples = profiles[0].samples.map((keys, i) => [
          keys.map((key) => shared.frames[key].name),
          profiles[0].weights[i],
        ]);
        expect(folded(samples)).toEqual(named(({ name }) => name));
      }),
      SEEDED,
    );
  });

  test('in CSV a name stays one cell of text, and a weight a whole number', () => {
    const names = ['=cmd()', '-[Foo bar]', 'a,"b"', 'x;=1+1', 'y\n@z'];
    const functions = names.map((name) => ({ name, kind: 'java', self: 1e21, total: 2e21 }));
    const [header, ...rows] = textOf(writeCsv({ unit: 'bytes', total: 4e21, functions })).split('\r\n');
    expect(header).toBe('\ufefffunction,kind,self_bytes,total_bytes,self_percent,total_percent');
    const rest = `,java,1${'0'.repeat(21)},2${'0'.repeat(21)},25.0000,50.0000`;
    expect(rows).toEqual([
      ...["'=cmd()", "'-[Foo bar]", '"a,""b"""', '"x;=1+1"', '"y\n@z"'].map((cell) => cell + rest),
      '',
    ]);
  });

  test('a name cannot add a frame or a line to collapsed text', () => {
    const hostile = new FrameTable();
    const tree = treeOf([[[hostile.keyOf({ name: 'a;b 9\nc', file: '', kind: 'java' })], 1e21]]);
    expect(textOf(writeCollapsed({ tree, table: hostile }, unlimited))).toBe('a:b 9 c 1000000000000000000000\n');
  });

  test('a damaged pprof file is read or refused, and never breaks the reader', () => {
    const sound = pprofOf(
      inThread([
        [[1, 2, 3], 10],
        [[1, 4], 2 ** 40],
      ]),
    );
    expect(fuzz(sound, importPprof, 3000)).toBeGreaterThan(1000);
  });
});
