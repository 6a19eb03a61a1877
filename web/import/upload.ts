import { SERVICE_LABEL } from '../../profile/labels.ts';
import { ceilTo, floorTo, MINUTE_MS, SECOND_MS } from '../../profile/time.ts';
import type { ImportAnswer } from '../../services/ingest/import-api.ts';
import { keyHeaders } from '../access/key.ts';
import { apiUrl } from '../lib/api.ts';
import { pageHref } from '../lib/location.ts';
import { narrowed } from '../lib/selector.ts';

/** Tells apart files that have the same name. */
const SIZE_LABEL = 'file_bytes';

/** The prefix keeps a file called `checkout.jfr` from adding to the live service of that name. */
function serviceOf({ name }: File): string {
  const stem = name.replace(/(\.(jfr|pb|pprof|prof|collapsed|folded|txt|gz))+$/i, '').replace(/\p{Cc}/gu, '');
  return `imported-${[...stem].slice(0, 80).join('') || 'file'}`;
}

/** Imports a file into a service of its own. Only XMLHttpRequest tells how much of a body is sent. */
export function upload(file: File, onProgress: (share: number) => void): Promise<ImportAnswer> {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open('POST', apiUrl('import', { service: serviceOf(file), label: `${SIZE_LABEL}=${file.size}` }));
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
export function flameGraphHref(file: File, { service, fromMs, toMs }: ImportAnswer, type: string): string {
  const q = narrowed(type, [
    [SERVICE_LABEL, service],
    [SIZE_LABEL, String(file.size)],
  ]);
  const grainMs = toMs - fromMs < SECOND_MS ? MINUTE_MS : 1;
  const [from, to] = [floorTo(fromMs, grainMs), ceilTo(toMs, grainMs)].map(String);
  return pageHref('/explore', new URLSearchParams(), { q, from, to });
}
