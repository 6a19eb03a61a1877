import { attempt, type Folder } from '../folder.ts';

const MAX_BYTES = 2 << 20;

/** Puts a file for agents in an untrusted folder, unless it is already there. Empty text means no file. */
export function leaveOrders(folder: Folder, name: string, text: string): void {
  if (text === '') {
    if (folder.has(name)) folder.remove(name);
    return;
  }
  const { uid } = folder.stats();
  // In a shared spool, agents ignore a copy that some other user made.
  const ownerUid = attempt(() => folder.entry(name).use((file) => file.stats().uid));
  const isOurs = ownerUid === uid || ownerUid === process.geteuid?.();
  if (isOurs && attempt(() => folder.read(name, MAX_BYTES).toString()) === text) return;
  folder.writeForOwner(name, text);
}
