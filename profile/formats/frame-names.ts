import { classTag, type FrameKind, type FunctionInfo, marker, threadTag } from '../model.ts';
import { normaliseFunctionName, threadPool } from '../normalise.ts';

/** The suffixes of FlameGraph and async-profiler: JIT-compiled, inlined, interpreted, C1, kernel and waker. */
const KIND_SUFFIX = /_\[([ji01kw])\]$/;
/** The class starts with a capital or holds a `$`, which tells it from Go's `compress/flate.NewWriter`. */
const JAVA_METHOD = /^(?:[a-z_][\w$]*[./])+(?:[A-Z]|\w*\$)[\w$]*\.[\w$<>-]+$/;
const ASYNC_PROFILER_THREAD = /^\[(?:(.*) )?tid=\d+\]$/s;
const OWN_TAG = /^\[(thread|class): (.*)\]$/s;

/** Gives a frame from another tool the name and kind that our own agent would. */
export function importedFunction(text: string, file = '', knownKind?: FrameKind): FunctionInfo {
  const suffix = KIND_SUFFIX.exec(text)?.[1];
  const bare = suffix ? text.slice(0, -'_[j]'.length) : text;
  if (bare.startsWith('[') && bare.endsWith(']')) {
    const [, tag, value] = OWN_TAG.exec(bare) ?? [];
    if (tag) return tag === 'thread' ? threadTag(value) : classTag(value);
    const thread = ASYNC_PROFILER_THREAD.exec(bare);
    return thread ? threadTag(threadPool(thread[1] ?? 'unnamed')) : marker(bare);
  }
  const name = normaliseFunctionName(bare) || '[unknown]';
  if (suffix === 'k') return { name, file, kind: 'kernel' };
  const isJava = knownKind ? knownKind === 'java' : (suffix !== undefined && suffix !== 'w') || JAVA_METHOD.test(name);
  if (!isJava) return { name, file, kind: knownKind ?? 'unknown' };
  // With an inlined or JIT suffix, perf's names for C++ and Node.js code may hold slashes of their own.
  return { name: /[\s:]/.test(name) ? name : name.replaceAll('/', '.'), file, kind: 'java' };
}
