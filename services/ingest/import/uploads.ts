import type { Readable } from 'node:stream';
import type { FastifyRequest } from 'fastify';
import { UserError } from '../../../profile/errors.ts';
import type { Api } from '../../../runtime/http.ts';
import { ThreadPool } from '../../../runtime/threads.ts';
import { MAX_IMPORT_BYTES } from './import-api.ts';
import type { ImportSettings, ImportTasks } from './import-thread.ts';

/** Bytes of bodies that may wait in memory at once. */
const MAX_HELD_BYTES = 3 * MAX_IMPORT_BYTES;
/** An upload has stalled if so many bytes take it so long. */
const PROGRESS_BYTES = 256 << 10;
const STALL_MS = 5000;
/** How far a buffer may outgrow what has arrived. Pages that were never written take no memory. */
const MAX_GROWTH = 16;

/** One request's share of the memory for bodies. */
export interface Hold {
  /** Refuses if there is no room. */
  add(bytes: number): void;
  release(): void;
}

interface Arriving {
  /** When it last completed `PROGRESS_BYTES`. */
  progressMs: number;
  refuse(error: unknown): void;
}

/** Bounds the memory of request bodies. Only bytes that have arrived count, and a stalled upload yields to others. */
export class BodyMemory {
  private heldBytes = 0;
  private readonly arriving = new Set<Arriving>();

  constructor(private readonly maxHeldBytes: number) {}

  hold(): Hold {
    let ownBytes = 0;
    return {
      add: (bytes) => {
        this.makeRoom(bytes);
        this.heldBytes += bytes;
        ownBytes += bytes;
      },
      release: () => {
        this.heldBytes -= ownBytes;
        ownBytes = 0;
      },
    };
  }

  /** Reads a body into memory of its own, which stays in `hold` unless the body is refused. */
  read(stream: Readable, declaredBytes: number, maxBytes: number, hold: Hold): Promise<Buffer> {
    return new Promise((resolve, reject) => {
      let body = Buffer.allocUnsafeSlow(0);
      let length = 0;
      const upload: Arriving = {
        progressMs: performance.now(),
        refuse: (error) => {
          this.arriving.delete(upload);
          stream.off('data', append);
          body = Buffer.allocUnsafeSlow(0);
          hold.release();
          reject(error);
        },
      };
      const append = (chunk: Buffer): void => {
        const needed = length + chunk.length;
        if (Math.floor(needed / PROGRESS_BYTES) > length / PROGRESS_BYTES) upload.progressMs = performance.now();
        try {
          checkLength(needed, maxBytes);
          // Not among those that may be refused to make room for itself.
          this.arriving.delete(upload);
          hold.add(chunk.length);
          this.arriving.add(upload);
          if (needed > body.length) {
            const size = declaredBytes >= needed ? Math.min(declaredBytes, needed * MAX_GROWTH) : needed * 2;
            const larger = Buffer.allocUnsafeSlow(Math.min(size, maxBytes));
            body.copy(larger, 0, 0, length);
            body = larger;
          }
          length += chunk.copy(body, length);
        } catch (error) {
          upload.refuse(error);
        }
      };
      checkLength(declaredBytes, maxBytes);
      stream.on('data', append);
      stream.once('end', () => {
        this.arriving.delete(upload);
        resolve(body.subarray(0, length));
      });
      stream.once('error', () => upload.refuse(new UserError('The upload was cut off. Send it again.')));
    });
  }

  private makeRoom(bytes: number): void {
    const fits = (): boolean => this.heldBytes + bytes <= this.maxHeldBytes;
    for (const upload of this.arriving) {
      if (fits()) return;
      if (performance.now() - upload.progressMs >= STALL_MS)
        upload.refuse(new UserError('The upload stalled, and others needed its memory. Send it again.', 'unavailable'));
    }
    if (!fits()) throw new UserError('Too many imports are under way. Try again shortly.', 'unavailable');
  }
}

function checkLength(bytes: number, maxBytes: number): void {
  if (bytes > maxBytes)
    throw new UserError(`The body is larger than ${maxBytes / 2 ** 20} MB. Send it in parts.`, 'too-large');
}

/** The thread and the memory that all imports and pushes of a process share. */
export class Uploads {
  readonly thread: ThreadPool<ImportTasks>;
  private readonly memory = new BodyMemory(MAX_HELD_BYTES);

  constructor(settings: ImportSettings) {
    this.thread = new ThreadPool(new URL('import-thread.js', import.meta.url), settings, {
      threads: 1,
      tasksPerThread: 1,
    });
  }

  hold(): Hold {
    return this.memory.hold();
  }

  /** Gives each route of `scope` its body as a Buffer, whatever its content type, up to the route's `bodyLimit`. */
  acceptRawBodies(scope: Api): void {
    const holds = new WeakMap<FastifyRequest, Hold>();
    scope.removeAllContentTypeParsers();
    scope.addContentTypeParser('*', (request: FastifyRequest, stream: Readable) => {
      const hold = this.hold();
      holds.set(request, hold);
      const declaredBytes = Number(request.headers['content-length'] ?? 0);
      return this.memory.read(stream, declaredBytes, request.routeOptions.bodyLimit, hold);
    });
    scope.addHook('onRequest', async (request, reply) => {
      reply.raw.once('close', () => holds.get(request)?.release());
    });
    scope.addHook('preValidation', async (request) => {
      request.body ??= Buffer.allocUnsafeSlow(0);
    });
  }
}
