import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { pprof } from '../../test/foreign/bodies.ts';
import { fuzz } from '../../test/support/imported.ts';
import { message } from '../../test/support/protobuf.ts';
import { folded, keyedStacks, SEEDED, treeOf } from '../../test/support/stacks.ts';
import { FrameTable } from '../frame-table.ts';
import { MAX_STACK_DEPTH, threadTag } from '../model.ts';
import { importCollapsed } from './collapsed-read.ts';
import { writeCollapsed } from './collapsed-write.ts';
import { writeCsv } from './csv-write.ts';
import { formatOfContent } from './detect.ts';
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
    '"main;work item"\t3\n"main"\t"1"\n',
    'main;work\u00a0item\u00a03\nmain 1\n',
    '"main;work item 3"\n"main 1"\n',
  ])('%j gives the same stacks', (text) => {
    expect(foldedFile(importCollapsed(text))).toEqual({ 'main;work item': 3e7, main: 1e7 });
  });

  test.each(['main;work', 'main -3', 'main 1e3', 'main 1,000', 'main;a 1.500', 'main;a 1 500', 'main;a\t1\u00a0500'])(
    '%j is refused with its line',
    (line) => {
      expect(() => importCollapsed(`main 1\n\n${line}\n`)).toThrow('line 3 ends in');
    },
  );

  test('a count that looks grouped is read once something settles the doubt', () => {
    expect(foldedFile(importCollapsed('a;step 1\t500\nb 1.500\nc 0.25\n', 'cpu', 1e6))).toEqual({
      'a;step 1': 5e5,
      b: 1500,
      c: 250,
    });
    expect(foldedFile(importCollapsed('a;step 1 500\na;step 1;b 2\n', 'n'))).toEqual({
      'a;step 1': 500,
      'a;step 1;b': 2,
    });
    expect(() => importCollapsed('a;b 10 200\na 3 4\n')).toThrow('two counts');
  });

  test.each([
    'Profiling started',
    'stack\tcount',
    'Listening on port 8080',
    'Samples: 12',
    '2025-03-01 10:00:00 took 15',
    'Total 4',
    '4',
  ])('the stray line %j is left out, with a warning', (line) => {
    const file = importCollapsed(`main;work 3\n${line}\nmain 1\n`);
    expect(foldedFile(file)).toEqual({ 'main;work': 3e7, main: 1e7 });
    expect(file.warnings).toEqual([`Line 2, ${JSON.stringify(line)}, is not a stack and was left out.`]);
  });

  test('a count with no stack keeps its weight, and a root of several words stays a frame', () => {
    const file = importCollapsed(' 2\nthe main loop 1\nthe main loop;work 4\n', 'n');
    expect([foldedFile(file), file.warnings]).toEqual([
      { '[no frames]': 2, 'the main loop': 1, 'the main loop;work': 4 },
      [],
    ]);
  });

  test.each([
    'Server started on port 8080\nAccepted a connection from 12\n',
    '12:00:01 ready 1\nport 80\n',
    '[main] INFO started on port 8080\n[INFO] Tests run: 3\n',
    '1\n2\n',
  ])('the log %j is refused', (text) => expect(() => importCollapsed(text)).toThrow('reads as a log'));

  test.each(['a;b 30000000\na 10012345\n', 'a;b 30000000\na 1\n'])(
    '%j needs a rate to be samples or nanoseconds',
    (text) => {
      expect(() => importCollapsed(text)).toThrow('Set rate to 1000000000 if they are nanoseconds');
      expect([1e9, 100].map((rate) => foldedFile(importCollapsed(text, 'cpu', rate))['a;b'])).toEqual([3e7, 3e14]);
    },
  );

  test("a Java frame's line is kept apart from its name, and perf's semicolon ends no frame", () => {
    const text = 'Lshop/Till;::open_[j];shop/Cart.size:12 1\nshop/Till:::open;Cart.size:7_[i] 2\n';
    expect(foldedFile(importCollapsed(text, 'n'), true)).toEqual({
      'shop.Till.open:0;shop.Cart.size:12': 1,
      'shop.Till.open:0;Cart.size:7': 2,
    });
    expect(foldedFile(importCollapsed('::main;::shop::total 1\n', 'n'))).toEqual({ '::main;::shop::total': 1 });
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
    expect(() => importCollapsed(text)).toThrow('so it is not cpu');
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
  ['shop/Cart$$Lambda$_.run', 'shop.Cart$$Lambda.run', 'java'],
  ['io/trino/$gen/Join_20240301_101500_8.probe', 'io.trino.$gen.Join.probe', 'java'],
  ['shop.CartTest.rounds 1.5_[j]', 'shop.CartTest.rounds 1.5', 'java'],
  ['shop/Käse.größe', 'shop.Käse.größe', 'java'],
  ['shop/Cart.add(Lshop/Item|I)V', 'shop.Cart.add', 'java'],
  ['shop/Cart.add@17_[0]', 'shop.Cart.add', 'java'],
  ['shop.Item[] shop.Cart.find(byte[], int)', 'shop.Cart.find', 'java'],
  ['void shop.Cart$$Lambda$4+<hidden>.run()', 'shop.Cart$$Lambda.run', 'java'],
  ['void Main.<init>()', 'Main.<init>', 'java'],
  ['Lshop/Cart:::add(Lshop/Item:)V', 'shop.Cart.add', 'java'],
  ['void shop::Cart::add(int)', 'void shop::Cart::add(int)', 'unknown'],
  ['app/models/User.rb:12', 'app/models/User.rb:12', 'unknown'],
  ['work (jobs/Task.py:26)', 'work (jobs/Task.py:26)', 'unknown'],
  ['LazyCompile:*fib /app/main.js:1_[j]', 'LazyCompile:*fib /app/main.js:1', 'java'],
  ['jbyte_disjoint_arraycopy_avx3', 'jbyte_disjoint_arraycopy', 'unknown'],
  ['jint_conjoint_arraycopy_avx3_[j]', 'jint_arraycopy', 'java'],
  ['libc.so.6`__memset_evex_unaligned_erms', 'memset', 'native'],
  ['/tmp/jna-7/jna4418203957712.tmp (deleted)', 'jna.tmp', 'native'],
  ['[libcodec7301946628105537214.so]', '[libcodec.so]', 'marker'],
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
    comments: [],
  });
  expect(recipes.map(({ type, unit, scale }) => `${type}/${unit}×${scale}`)).toEqual(expected);
});

test.each([
  ['PK\x03\x04\x14\0\0\0', 'a zip archive'],
  [`${'cpu.txt'.padEnd(257, '\0')}ustar\x0000`, 'a tar archive'],
  ['\x89PNG\r\n\x1a\n\0\0', 'a picture'],
  ['\x28\xb5\x2f\xfd\0', 'not with gzip'],
  ['\xff\xfea\0 \x001\0', 'UTF-16'],
  ['m\0a\0i\0n\0 \x001\0', 'UTF-16'],
  ['{\n  "shared": 1\n}', 'JSON'],
  ['<!DOCTYPE html>\n', 'HTML'],
  [
    '# header\nC2 Compiler 81/93 [001] 5021.100200: 250000 cpu-clock:\n\t7f01 run+0x1 (libjvm.so)\n',
    'stackcollapse-perf',
  ],
  ['heap profile: 1: 16 [2: 32] @ heap/1048576\n', 'old text form'],
  ['goroutine profile: total 4\n4 @ 0x43a1\n', 'old text form'],
  ['\x7fELF\x02\x01\x01\0', 'unknown binary format'],
])('a file that starts as %j is named in its refusal', (start, what) => {
  const detect = () => formatOfContent(Buffer.from(start, 'latin1'));
  expect(detect).toThrow(what);
  expect(detect).toThrow('neither collapsed text in UTF-8, a JFR recording nor a pprof profile');
});

test("pprof's drop_frames gives the weight of a function and its callees to its caller", () => {
  const stacks = [
    'main;build;malloc(unsigned long);brk',
    'main;load;malloc_kept',
    'malloc;start;malloc',
    'main;my_malloc',
  ];
  const plain = pprof(
    ['space/bytes'],
    stacks.map((stack) => [stack, [1]]),
  );
  // After the empty string, the type, its unit and nine functions.
  const withPatterns = (drop) => Buffer.concat([plain, message([6, drop], [6, '.*_kept'], [7, 12], [8, 13])]);
  expect(Object.keys(foldedFile(importPprof(withPatterns('malloc.*'))))).toEqual([
    'main;build',
    'main;load;malloc_kept',
    'malloc;start',
    'main;my_malloc',
  ]);
  expect(() => importPprof(withPatterns('malloc('))).toThrow('not a regular expression');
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

  test.each(['\x01odd', '{"odd"}', 'step 1'])('collapsed text that starts with the name %j reads back', (name) => {
    const odd = new FrameTable();
    const tree = treeOf([[[odd.keyOf({ name, file: '', kind: 'native' })], 500]]);
    const bytes = writeCollapsed({ tree, table: odd }, unlimited);
    expect([formatOfContent(bytes), foldedFile(importCollapsed(textOf(bytes), 'n'))]).toEqual([
      'folded',
      { [name]: 500 },
    ]);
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
