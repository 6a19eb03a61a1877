import { readdirSync, readlinkSync, type Stats, statSync } from 'node:fs';
import { basename, isAbsolute, resolve } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { promisify } from 'node:util';
import yauzl from 'yauzl';
import { readStatus } from '../discovery/proc.ts';
import { attempt, Handle } from '../folder.ts';

export interface Manifest {
  title?: string;
  version?: string;
  mainClass?: string;
}

const MAX_MANIFEST_BYTES = 1 << 20;
/** Build tools put the manifest first, or nearly. */
const MAX_ENTRIES_SEARCHED = 20_000;
/** The JVM opens its main jar before the program opens anything. */
const MAX_DESCRIPTOR = 64;

export function isArchive(command: string): boolean {
  return /\.[jw]ar$/i.test(command);
}

export function parseManifest(text: string): Manifest {
  const [mainSection] = text.replace(/\r\n?/g, '\n').trimStart().replaceAll('\n ', '').split('\n\n', 1);
  const value = (name: string): string | undefined =>
    new RegExp(`^${name}:(.*)$`, 'im').exec(mainSection)?.[1].trim().slice(0, 200) || undefined;
  return {
    title: value('Implementation-Title'),
    version: value('Implementation-Version') ?? value('Bundle-Version'),
    mainClass: value('Start-Class') ?? value('Main-Class'),
  };
}

function findEntry(zip: yauzl.ZipFile): Promise<yauzl.Entry | undefined> {
  return new Promise((resolve, reject) => {
    zip.on('error', reject).on('end', () => resolve(undefined));
    zip.on('entry', (entry: yauzl.Entry) => {
      if (entry.fileName.toUpperCase() === 'META-INF/MANIFEST.MF') resolve(entry);
      else if (zip.entriesRead >= MAX_ENTRIES_SEARCHED) resolve(undefined);
      else zip.readEntry();
    });
    zip.readEntry();
  });
}

/** Nothing if the jar cannot be read: a name or version from elsewhere then serves. */
async function readManifest(path: string, accepts: (stats: Stats) => boolean): Promise<Manifest | undefined> {
  let jar: Handle | undefined;
  let zip: yauzl.ZipFile | undefined;
  try {
    jar = Handle.following(path);
    if (!jar.stats().isFile() || !accepts(jar.stats())) return undefined;
    zip = await promisify<string, yauzl.Options, yauzl.ZipFile>(yauzl.open)(jar.path, { lazyEntries: true });
    const entry = await findEntry(zip);
    if (!entry || entry.uncompressedSize > MAX_MANIFEST_BYTES) return undefined;
    const content = await promisify<yauzl.Entry, NodeJS.ReadableStream>(zip.openReadStream).call(zip, entry);
    return parseManifest((await buffer(content)).toString());
  } catch {
    return undefined;
  } finally {
    zip?.close();
    jar?.close();
  }
}

/** Reads the jar that a JVM of user `uid` holds open: the right one even in a container, or after a deployment. */
export async function readOpenManifest(pid: number, command: string, uid: number): Promise<Manifest | undefined> {
  if (!isArchive(command) || readStatus(pid)?.uid !== uid) return undefined;
  const named = attempt(() => statSync(`/proc/${pid}/${isAbsolute(command) ? 'root' : 'cwd'}/${command}`));
  const descriptors = (attempt(() => readdirSync(`/proc/${pid}/fd`)) ?? []).filter((fd) => Number(fd) < MAX_DESCRIPTOR);
  const path = descriptors
    .map((fd) => `/proc/${pid}/fd/${fd}`)
    .find((link) =>
      attempt(() => {
        if (basename(readlinkSync(link)).replace(/ \(deleted\)$/, '') === basename(command)) return true;
        const { dev, ino } = statSync(link);
        return dev === named?.dev && ino === named.ino;
      }),
    );
  return path ? readManifest(path, () => true) : undefined;
}

/** Reads the jar of a JVM that has ended, unless it was changed after the JVM started. */
export async function readManifestAt(folder: string, command: string, startMs: number): Promise<Manifest | undefined> {
  if (!isArchive(command)) return undefined;
  return readManifest(resolve(folder, command), ({ ctimeMs }) => ctimeMs <= startMs + 1000);
}
