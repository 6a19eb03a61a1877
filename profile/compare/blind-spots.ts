// Ways in which whole runs cost the same however slow the code has become. A gate must not pass those.

export const FIXED_TIME =
  'The runs took the same time while the work in them changed, so they seem to run for a fixed time. Functions are judged at equal work, but a slowdown of all code would not show. Give each run a fixed amount of work.';

const JMH_TIMED =
  'JMH ran for a fixed time, so a slowdown of all code would not show. Use single shots of a fixed batch: -bm ss -bs COUNT.';
const GRADLE_DAEMON = "Gradle left the build to its daemon, which was not recorded. Add --no-daemon to Gradle's flags.";

/** Takes the frames of one run. */
export function blindSpotIn(frames: { name: string }[]): string | undefined {
  const has = (pattern: RegExp): boolean => frames.some(({ name }) => pattern.test(name));
  if (has(/_(?:thrpt|avgt|sample)_jmhStub$/)) return JMH_TIMED;
  if (has(/^org\.gradle\.launcher\.daemon\.client\./) && !has(/^org\.gradle\.launcher\.daemon\.server\.exec\./))
    return GRADLE_DAEMON;
  return undefined;
}
