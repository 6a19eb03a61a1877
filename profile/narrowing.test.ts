import fc from 'fast-check';
import { expect, test } from 'vitest';
import { namedStack, narrowings, plainlyNarrowed } from '../test/support/narrowing.ts';
import { folded, SEEDED, treeOf } from '../test/support/stacks.ts';
import { importedFunction } from './formats/frame-names.ts';
import { FrameTable } from './frame-table.ts';
import { Grouper } from './grouping.ts';
import { Narrower } from './narrowing.ts';
import { TAGS } from './tags.ts';

function prepared(stacks, narrowing) {
  const table = new FrameTable();
  const keyOf = (frame) => table.keyOf(typeof frame === 'string' ? importedFunction(frame) : frame);
  const tree = treeOf(stacks.map(([frames, weight]) => [frames.map(keyOf), weight]));
  return { table, tree, narrower: new Narrower(table, narrowing, async () => {}) };
}

const foldedNames = (tree, { frames }) =>
  folded(Array.from(tree.stacks(), ([path, weight]) => [path.reverse().map((key) => frames[key].name), weight]));

async function narrowed(stacks, narrowing, shape = {}) {
  const { table, tree, narrower } = prepared(stacks, narrowing);
  return foldedNames((await narrower.apply(tree, shape)).tree, table);
}

async function grouped(stacks, by, narrowing = {}) {
  const { table, tree, narrower } = prepared(stacks, narrowing);
  const grouper = new Grouper(table, narrower, by);
  return foldedNames((await grouper.apply(tree)).tree, grouper.table);
}

const forAll = (check) =>
  fc.assert(fc.asyncProperty(fc.array(namedStack, { size: 'medium' }), narrowings, check), SEEDED);

test('a narrowing of a tree is that of each of its stacks, whether tags are shown or not', () =>
  forAll(async (stacks, narrowing) => {
    const expected = folded(plainlyNarrowed(stacks, narrowing));
    expect(await narrowed(stacks, narrowing)).toEqual(expected);
    const tagged = Object.entries(await narrowed(stacks, narrowing, { tags: TAGS }));
    const withoutTags = (path) => path.split(';').filter((name) => !/^\[(thread|class): /.test(name));
    expect(folded(tagged.map(([path, weight]) => [withoutTags(path), weight]))).toEqual(expected);
  }));

test('a sample keeps its pool and its class under any narrowing', () =>
  forAll(async (stacks, narrowing) => {
    const kept = stacks.filter((stack) => plainlyNarrowed([stack], narrowing).length > 0);
    const rows = (pattern, none) =>
      folded(kept.map(([frames, weight]) => [[pattern.exec(frames.join(';'))?.[1] ?? none], weight]));
    expect(await grouped(stacks, 'pool', narrowing)).toEqual(rows(/^\[thread: (\w+)/, '[no pool]'));
    expect(await grouped(stacks, 'class', narrowing)).toEqual(rows(/\[class: (.+)\]$/, '[no class]'));
  }));

test('callers end at the outermost call of the focus, or of a second focus within it', async () => {
  const stacks = [
    [['main', 'a', 'b', 'a', 'c'], 3],
    [['main', 'c'], 4],
  ];
  expect(await narrowed(stacks, { focus: 'a' }, { side: 'callers' })).toEqual({ 'main;a': 3 });
  expect(await narrowed(stacks, { focus: 'b', function: 'c' }, { side: 'callers' })).toEqual({ 'b;a;c': 3 });
  expect(await narrowed(stacks, { focus: 'b', function: 'main' })).toEqual({});
});

test('own code is what ownPackages says, and what is not known is not charged to it', async () => {
  const stacks = [
    [['kafka.Server.run', 'com.shop.Plugin.call'], 1],
    [['kafka.Server.run', '[trimmed]'], 2],
    [['[unsampled]'], 4],
  ];
  expect(await narrowed(stacks, { own: true, ownPackages: 'kafka' })).toEqual({
    'kafka.Server.run': 1,
    'kafka.Server.run;[trimmed]': 2,
    '[unsampled]': 4,
  });
});

test('trimmed weight that may be of the pool or hold the focus is reported', async () => {
  const stacks = [
    [['[trimmed]'], 1],
    [['[thread: web]', 'a', '[trimmed]'], 2],
    [['[thread: jobs]', '[trimmed]'], 4],
  ];
  const { tree, narrower } = prepared(stacks, { pool: 'web', focus: 'b' });
  expect((await narrower.apply(tree)).trimmed).toBe(3);
});

test('a package counts once in a stack', async () => {
  const stacks = [[['a.b.C.d', 'a.b.E.f', 'java.util.List.of', 'memcpy'], 5]];
  expect(await grouped(stacks, 'package')).toEqual({ 'a.b;java.util;(native)': 5 });
});

const jvm = (name) => ({ name, file: '', kind: 'jvm' });

test.each([
  ['JIT', '[thread: C2 CompilerThre]', '[trimmed]'],
  ['JIT', jvm('CompileBroker::compiler_thread_loop'), jvm('PhaseChaitin::Split')],
  ['GC', '[thread: G1 Conc#N]', '[unsampled]'],
  ['GC', '[thread: VM Thread]', jvm('VMThread::run'), jvm('VM_GenCollectForAllocation::doit')],
  ['other JVM work', '[thread: VM Thread]', jvm('VMThread::run'), jvm('VM_ThreadDump::doit')],
  ['other JVM work', '[thread: main]', jvm('Threads::create_vm')],
  ['application', '[thread: main]', jvm('jni_CallStaticVoidMethod'), 'a.B.main', jvm('SystemDictionary::resolve')],
  ['application', '[thread: rocksdb:low]', 'BackgroundCompaction'],
  ['profiler', '[thread: web]', 'a.B.run', jvm('MemAllocator::allocate'), 'fleetflame::EventSampler::record'],
  ['[unsampled]', '[unsampled]'],
])('the activity is %s for %j %j', async (activity, ...frames) => {
  expect(await grouped([[frames, 1]], 'activity', { hide: '.', own: true })).toEqual({ [activity]: 1 });
});
