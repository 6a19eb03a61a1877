import { printable } from '../../profile/printable.ts';
import { formatWeight } from '../output/text.ts';

/** Smaller files are stored before there is anything to show. */
const LEAST_BYTES = 8 << 20;
const TICK_MS = 200;
/** A log gets a line for each such part of the upload, and for each such wait after it. */
const LOGGED_PERCENT = 25;
const LOGGED_SECONDS = 10;
const CLEAR_LINE = '\r\x1b[K';

/** Posts a body through `send`. For a large one, standard error shows how far it has got. */
export async function withProgress<Result>(
  name: string,
  body: Blob,
  send: (upload: RequestInit) => Promise<Result>,
): Promise<Result> {
  if (body.size < LEAST_BYTES) return send({ method: 'POST', body });
  const { isTTY } = process.stderr;
  const [percentStep, secondsStep] = isTTY ? [1, 1] : [LOGGED_PERCENT, LOGGED_SECONDS];
  let [sentBytes, sentAtMs, shown] = [0, 0, ''];
  const show = (): void => {
    const percent = Math.floor((100 * sentBytes) / body.size / percentStep) * percentStep;
    const seconds = Math.floor((Date.now() - sentAtMs) / 1000 / secondsStep) * secondsStep;
    const text =
      sentBytes < body.size
        ? `sending ${formatWeight(body.size, 'bytes')}, ${percent}%`
        : `sent; the server is reading it${seconds > 0 ? `, ${seconds} s` : ''}`;
    if (text !== shown)
      process.stderr.write(`${isTTY ? CLEAR_LINE : ''}${printable(name)}: ${text}${isTTY ? '' : '\n'}`);
    shown = text;
  };
  const counter = new TransformStream<Uint8Array, Uint8Array>({
    transform(chunk, stream) {
      [sentBytes, sentAtMs] = [sentBytes + chunk.length, Date.now()];
      show();
      stream.enqueue(chunk);
    },
  });
  const ticker = setInterval(show, TICK_MS);
  try {
    const headers = { 'content-length': String(body.size) };
    // To follow a redirect, fetch would keep a copy of the whole stream.
    return await send({
      method: 'POST',
      body: body.stream().pipeThrough(counter),
      duplex: 'half',
      headers,
      redirect: 'error',
    });
  } finally {
    clearInterval(ticker);
    if (isTTY) process.stderr.write(CLEAR_LINE);
  }
}
