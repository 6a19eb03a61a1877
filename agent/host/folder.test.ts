import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Folder } from './folder.ts';

// Only root can make an id-mapped mount, so this stands in for the kernel's refusal.
test('on a volume that does not map this user, a file is written with the ids of its owner, and no longer', () => {
  const path = mkdtempSync(join(tmpdir(), 'fleetflame.test.'));
  onTestFinished(() => rmSync(path, { recursive: true }));
  const folder = Folder.open(path);
  const own = { uid: process.geteuid?.(), gid: process.getegid?.() };
  const ids = { ...own };
  vi.spyOn(folder, 'stats').mockReturnValue({ uid: 165_532, gid: 165_533 });
  vi.spyOn(process, 'seteuid').mockImplementation((uid) => void Object.assign(ids, { uid }));
  vi.spyOn(process, 'setegid').mockImplementation((gid) => void Object.assign(ids, { gid }));
  vi.spyOn(folder, 'write').mockImplementation((...args) => {
    if (ids.uid !== 165_532 || ids.gid !== 165_533) throw Object.assign(new Error('refused'), { code: 'EOVERFLOW' });
    Folder.prototype.write.apply(folder, args);
  });

  folder.writeForOwner('control', 'sampling=off\n');
  expect([readFileSync(join(path, 'control'), 'utf8'), ids]).toEqual(['sampling=off\n', own]);
  expect(() => folder.writeForOwner('missing/control', '')).toThrow('ENOENT');
  expect(ids).toEqual(own);
});
