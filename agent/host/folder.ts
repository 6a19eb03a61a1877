import {
  closeSync,
  constants,
  fchmodSync,
  fchownSync,
  fstatSync,
  fsyncSync,
  lstatSync,
  mkdirSync,
  opendirSync,
  openSync,
  readSync,
  renameSync,
  type Stats,
  unlinkSync,
  writeFileSync,
} from 'node:fs';
import { open } from 'node:fs/promises';
import { join } from 'node:path';
import { messageOf, UserError } from '../../profile/errors.ts';
import { chunksOf } from '../../profile/lists.ts';

/** Linux's flag for a handle that names a file without opening it, so a FIFO cannot block nor a device act. */
const O_PATH = 0o10000000;
const MAX_LISTED_NAMES = 20_000;
const SYNCS_AT_ONCE = 32;

export function errorCode(error: unknown): string {
  return (error as NodeJS.ErrnoException).code ?? '';
}

/** An error's message without the system call and path that Node appends. */
export function causeOf(error: unknown): string {
  return errorCode(error) ? messageOf(error).replace(/, \w+ '.*$/s, '') : messageOf(error);
}

/** For looking at processes and at other users' files, which may vanish or be closed to us at any moment. */
export function attempt<Result>(action: () => Result): Result | undefined {
  try {
    return action();
  } catch {
    return undefined;
  }
}

/** Runs `action` with another user's ids, which takes root. They hold for the whole process, so it must not wait. */
function asUser({ uid, gid }: Stats, action: () => void): void {
  const own = { uid: process.geteuid?.() ?? 0, gid: process.getegid?.() ?? 0 };
  try {
    process.setegid?.(gid);
    process.seteuid?.(uid);
    action();
  } finally {
    process.seteuid?.(own.uid);
    process.setegid?.(own.gid);
  }
}

interface WriteSettings {
  mode?: number;
  /** Root gives the file to this user. */
  ownerUid?: number;
  /** Waits until the file would outlast a power cut. */
  isDurable?: boolean;
}

/** A file, socket or folder held by its inode: renaming it or its parents cannot point the handle elsewhere. */
export class Handle {
  /** A path that leads to the inode for as long as the handle is open. */
  readonly path: string;

  constructor(readonly fd: number) {
    this.path = `/proc/self/fd/${fd}`;
  }

  /** Follows links, so the path must be one that only the operator or the kernel controls. */
  static following(path: string): Handle {
    return new Handle(openSync(path, O_PATH));
  }

  stats(): Stats {
    return fstatSync(this.fd);
  }

  /** Reads up to `length` bytes from the start of a plain file. */
  readStart(length: number): Buffer {
    const stats = this.stats();
    if (!stats.isFile()) throw new UserError('it is not a plain file');
    const bytes = Buffer.allocUnsafe(Math.min(length, stats.size));
    const fd = openSync(this.path, constants.O_RDONLY | constants.O_NONBLOCK);
    try {
      return bytes.subarray(0, readSync(fd, bytes, 0, bytes.length, 0));
    } finally {
      closeSync(fd);
    }
  }

  /** Runs `action`, then closes the handle. */
  use<Result>(action: (handle: this) => Result): Result {
    try {
      return action(this);
    } finally {
      this.close();
    }
  }

  close(): void {
    closeSync(this.fd);
  }
}

/** A folder whose content may be hostile. No method follows a link in it. */
export class Folder extends Handle {
  /** `shownPath` is for messages only. */
  constructor(
    fd: number,
    readonly shownPath: string,
  ) {
    super(fd);
  }

  /** Follows links, like `Handle.following`. */
  static open(path: string, shownPath = path): Folder {
    return new Folder(openSync(path, O_PATH | constants.O_DIRECTORY), shownPath);
  }

  pathOf(name: string): string {
    return `${this.path}/${name}`;
  }

  reopen(): Folder {
    return Folder.open(this.path, this.shownPath);
  }

  /** Opens the folder at a relative path, a step at a time. */
  folder(path: string): Folder {
    let folder = this.reopen();
    for (const name of path.split('/').filter((step) => step !== '' && step !== '.')) {
      folder = folder.use((parent) => {
        if (name === '..') throw new UserError(`the path ${path} leaves its folder`);
        const fd = openSync(parent.pathOf(name), O_PATH | constants.O_DIRECTORY | constants.O_NOFOLLOW);
        return new Folder(fd, join(parent.shownPath, name));
      });
    }
    return folder;
  }

  /** Opens a folder that only this user can change, making it if need be. */
  privateFolder(name: string): Folder {
    try {
      mkdirSync(this.pathOf(name), 0o700);
    } catch (error) {
      if (errorCode(error) !== 'EEXIST') throw error;
    }
    const folder = this.folder(name);
    const { uid, mode } = folder.stats();
    if (uid === process.geteuid?.() && (mode & 0o022) === 0) return folder;
    folder.close();
    throw new UserError(`${folder.shownPath} belongs to another user, or others may write to it`);
  }

  entry(name: string): Handle {
    return new Handle(openSync(this.pathOf(name), O_PATH | constants.O_NOFOLLOW));
  }

  has(name: string): boolean {
    return attempt(() => lstatSync(this.pathOf(name), { throwIfNoEntry: false })) !== undefined;
  }

  names(limit = MAX_LISTED_NAMES): string[] {
    const names: string[] = [];
    const listing = opendirSync(this.path);
    try {
      for (let entry = listing.readSync(); entry && names.length < limit; entry = listing.readSync()) {
        names.push(entry.name);
      }
    } finally {
      listing.closeSync();
    }
    return names;
  }

  /** Reads a plain file. A `UserError` says, as a clause, why the entry cannot be trusted. */
  read(name: string, maxBytes: number): Buffer {
    return this.entry(name).use((file) => {
      const { size, uid, nlink } = file.stats();
      if (size > maxBytes) throw new UserError(`it is larger than ${maxBytes} bytes`, 'too-large');
      if (nlink > 1 && uid !== this.stats().uid) throw new UserError("it is a hard link to another user's file");
      return file.readStart(size);
    });
  }

  /** Replaces a file in one step, so that a kill leaves the old content or the new. */
  write(name: string, parts: (Uint8Array | string)[], { mode = 0o600, ownerUid, isDurable }: WriteSettings = {}): void {
    const draft = `.${name}.${process.pid}`;
    try {
      new Handle(openSync(this.pathOf(draft), 'wx', mode)).use(({ fd }) => {
        for (const part of parts) writeFileSync(fd, part);
        if (isDurable) fsyncSync(fd);
        if (ownerUid === undefined) return;
        // Whatever the umask. In a user namespace, a file of the host's root would be nobody's.
        fchmodSync(fd, mode);
        attempt(() => fchownSync(fd, ownerUid, -1));
      });
      renameSync(this.pathOf(draft), this.pathOf(name));
    } catch (error) {
      attempt(() => this.remove(draft));
      throw error;
    }
    if (isDurable) new Handle(openSync(this.path, 'r')).use(({ fd }) => fsyncSync(fd));
  }

  /** Writes a file that the folder's owner can read. */
  writeForOwner(name: string, text: string): void {
    const owner = this.stats();
    const write = (): void => this.write(name, [text], { mode: 0o644, ownerUid: owner.uid });
    try {
      write();
    } catch (error) {
      // An id-mapped volume takes new files only from the users that it maps, and the host's root is not one.
      if (errorCode(error) !== 'EOVERFLOW') throw error;
      asUser(owner, write);
    }
  }

  /** Waits until these files, those that are still there, would outlast a power cut. */
  async sync(names: string[]): Promise<void> {
    const syncOne = async (name: string): Promise<void> => {
      const file = await open(this.pathOf(name), 'r').catch((error) => {
        if (errorCode(error) !== 'ENOENT') throw error;
      });
      await file?.sync().finally(() => file.close());
    };
    // Syncs that run together share a commit of the file system's journal.
    for (const chunk of chunksOf([...names, '.'], SYNCS_AT_ONCE)) await Promise.all(chunk.map(syncOne));
  }

  /** Removes what killed writers left behind. */
  removeDrafts(): void {
    for (const name of this.names(Number.POSITIVE_INFINITY)) if (name.startsWith('.')) this.remove(name);
  }

  remove(name: string): void {
    try {
      unlinkSync(this.pathOf(name));
    } catch (error) {
      if (errorCode(error) !== 'ENOENT') throw error;
    }
  }
}
