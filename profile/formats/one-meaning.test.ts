import { expect, test } from 'vitest';
import { pprof } from '../../test/foreign/bodies.ts';
import { stacksOf } from '../../test/support/imported.ts';
import { sum } from '../model.ts';
import { isSnapshot } from '../profile-types.ts';
import { importedFunction } from './frame-names.ts';
import { importPprof } from './pprof-import.ts';

const totals = ({ profiles }) => profiles.map(({ type, profile }) => `${type} ${sum(profile.weights)}`).join(', ');

test.each([
  ['alloc_in_new_tlab_objects/count alloc_in_new_tlab_bytes/bytes', 'alloc_samples 1, alloc 10'],
  ['alloc_in_new_tlab_bytes/bytes alloc_outside_tlab_bytes/bytes', 'alloc 11'],
  ['alloc_sample_bytes/bytes alloc_in_new_tlab_bytes/bytes', 'alloc_sample_bytes 1, alloc 10'],
  ['allocations/bytes alloc_space/bytes', 'allocations 1, alloc 10'],
  ['allocations/count locks/count', 'allocations 1, locks 10'],
  ['objects/count space/bytes', 'inuse_objects 1, inuse_space 10'],
  ['goroutines/count space/bytes', 'goroutine 1, space 10'],
])('the sample types %s become %s', (types, expected) => {
  expect(totals(importPprof(pprof(types.split(' '), [['main', [1, 10]]])))).toBe(expected);
});

test('a heap profile over some seconds gives its allocations, and says why not what is in use', () => {
  const types = ['alloc_space/bytes', 'inuse_objects/count', 'inuse_space/bytes'];
  const bytes = pprof(types, [['main', [900, 1, 99]]]);
  const at = bytes.indexOf(Buffer.from([0x10, 99]));
  // The last value becomes -1, which is nine bytes longer, and so is its sample.
  bytes[bytes.lastIndexOf(0x12, at) + 1] += 9;
  const file = importPprof(
    Buffer.concat([bytes.subarray(0, at + 1), Buffer.alloc(9, 255), Buffer.of(1), bytes.subarray(at + 2)]),
  );
  expect([totals(file), file.skipped.map(({ type }) => type)]).toEqual(['alloc 900', ['inuse_objects', 'inuse_space']]);
});

test("a thread under OpenTelemetry's label becomes its pool", () => {
  const file = importPprof(pprof(['cpu/nanoseconds'], [['main', [5], { 'thread.name': '[web-3 tid=9]' }]]));
  expect(stacksOf(file, 'cpu')).toEqual({ '[thread: web-N];main': 5 });
});

test('a function of the vDSO loses its library, as other native ones do', () => {
  const names = ['vdso.__vdso_time', '[vdso]`__vdso_time', 'vdso.Lookup'].map((name) => importedFunction(name).name);
  expect(names).toEqual(['__vdso_time', '__vdso_time', 'vdso.Lookup']);
});

test("Go's profiles of what is there at a moment are snapshots", () => {
  const types = ['goroutine', 'goroutineleak', 'threadcreate', 'contentions'];
  expect(types.filter(isSnapshot)).toEqual(['goroutine', 'goroutineleak', 'threadcreate']);
});
