const STORAGE_KEY = 'fleetflame.key';

/** Keeps the local key or a session's. Unlike a cookie, storage is not shared with the host's other ports. */
export function keepKey(key: string): void {
  localStorage.setItem(STORAGE_KEY, key);
}

/** For every request to the API. */
export function keyHeaders(): Record<string, string> {
  const key = localStorage.getItem(STORAGE_KEY);
  return key ? { 'fleetflame-key': key } : {};
}

/** Takes the local key out of the link that the server printed, so that the address can be shared. */
export function takeKeyFromLink(): void {
  const key = /^#key=(\w+)/.exec(location.hash)?.[1];
  if (!key) return;
  keepKey(key);
  history.replaceState(null, '', location.pathname + location.search);
}
