import { SERVICE_LABEL } from '../../profile/labels.ts';
import { ceilTo, floorTo, MINUTE_MS, SECOND_MS } from '../../profile/time.ts';
import type { ImportAnswer } from '../../services/ingest/import/import-api.ts';
import { keyHeaders } from '../access/key.ts';
import { apiUrl } from '../lib/api.ts';
import { DROPPED_FILE_PREFIX } from '../lib/format.ts';
import { pageHref } from '../lib/location.ts';
import { narrowed } from '../lib/query-text.ts';

/** These tell apart files that have the same name. */
export const SIZE_LABEL = 'file_bytes';
export const HASH_LABEL = 'file_hash';

export type FileLabels = [label: string, value: string][];

/** A page that is served over plain HTTP has no `crypto.subtle`, so the hash is FNV-1a. */
export async function labelsOf(file: File): Promise<FileLabels> {
  let hash = 0x811c9dc5;
  const reader = file.stream().getReader();
  for (let part = await reader.read(); !part.done; part = await reader.read()) {
    const bytes = part.value;
    for (let i = 0; i < bytes.length; i++) hash = Math.imul(hash ^ bytes[i], 0x01000193);
  }
  return [
    [SIZE_LABEL, String(file.size)],
    [HASH_LABEL, (hash >>> 0).toString(16).padStart(8, '0')],
  ];
}

function serviceOf({ name }: File): string {
  const stem = name.replace(/(\.(jfr|pb|pprof|prof|collapsed|folded|txt|gz))+$/i, '').replace(/\p{Cc}/gu, '');
  return `${DROPPED_FILE_PREFIX}${[...stem].slice(0, 80).join('') || 'file'}`;
}

/** Imports a file into a service of its own. Only XMLHttpRequest tells how much of a body is sent. */
export function upload(file: File, labels: FileLabels, onProgress: (share: number) => void): Promise<ImportAnswer> {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open(
      'POST',
      apiUrl('import', { service: serviceOf(file), label: labels.map((pair) => pair.join('=')).join() }),
    );
    request.setRequestHeader('content-type', 'application/octet-stream');
    for (const [name, value] of Object.entries(keyHeaders())) request.setRequestHeader(name, value);
    request.responseType = 'json';
    request.upload.onprogress = ({ loaded, total }) => onProgress(loaded / Math.max(1, total));
    request.onerror = () =>
      reject(new Error('It could not be sent. Check that it is a file, and that Fleetflame is running.'));
    request.onload = () => {
      if (request.status === 200) resolve(request.response);
      else reject(new Error(request.response?.detail ?? `The server answered ${request.status}. Try again shortly.`));
    };
    request.send(file);
  });
}

/** The flame graph of one type of an imported file, and of nothing else. */
export function flameGraphHref(labels: FileLabels, { service, fromMs, toMs }: ImportAnswer, type: string): string {
  const q = narrowed(type, [[SERVICE_LABEL, service], ...labels]);
  const grainMs = toMs - fromMs < SECOND_MS ? MINUTE_MS : 1;
  const from = String(floorTo(fromMs, grainMs));
  return pageHref('/explore', new URLSearchParams(), { q, from, to: String(ceilTo(toMs, grainMs)) });
}
