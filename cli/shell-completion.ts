import { Argument, type Command } from 'commander';
import { OWN_TYPES } from '../profile/profile-types.ts';
import { examples } from './host/host-commands.ts';

/** A command, with the words that lead to it. */
interface Place {
  path: string[];
  command: Command;
}

function placesOf(command: Command, path: string[] = []): Place[] {
  return [{ path, command }, ...command.commands.flatMap((child) => placesOf(child, [...path, child.name()]))];
}

/** What its first argument may be, if it has no subcommands. */
function argumentWords({ registeredArguments: [first] }: Command): string[] {
  const types = OWN_TYPES.filter(({ isHidden }) => !isHidden).map(({ name }) => name);
  return first?.name() === 'query' ? types : (first?.argChoices ?? []);
}

/** Where no word fits, the shell offers files. */
function bashScript(places: Place[]): string {
  const cases = places.flatMap(({ path, command }) => {
    const key = path.join(' ');
    const flags = [...command.options.map(({ long }) => long), '--help'];
    const words = [...command.commands.map((child) => child.name()), ...argumentWords(command)];
    return [
      ...command.options
        .filter((option) => !option.isBoolean())
        .map(({ long, argChoices = [] }) => `    "${key}:${long}:"*) words="${argChoices.join(' ')}" ;;`),
      `    "${key}:"*:-*) words="${flags.join(' ')}" ;;`,
      `    "${key}:"*) words="${words.join(' ')}" ;;`,
    ];
  });
  const paths = places.slice(1).map(({ path }) => `"${path.join(' ')}"`);
  return `_fleetflame() {
  local current=\${COMP_WORDS[COMP_CWORD]} previous=\${COMP_WORDS[COMP_CWORD-1]} place= next words= i
  for ((i = 1; i < COMP_CWORD; i++)); do
    next=\${place:+$place }\${COMP_WORDS[i]}
    case $next in ${paths.join(' | ')}) place=$next ;; esac
    if [[ \${COMP_WORDS[i]} == -- ]]; then COMPREPLY=(); return; fi
  done
  case $place:$previous:$current in
${cases.join('\n')}
  esac
  COMPREPLY=($(compgen -W "$words" -- "$current"))
}
complete -o default -F _fleetflame fleetflame`;
}

function fishScript(places: Place[]): string {
  const quoted = (text: string): string => `'${text.replace(/['\\]/g, '\\$&')}'`;
  const lines = places.flatMap(({ path, command }) => {
    const rule = (rest: string): string =>
      `complete -c fleetflame -n ${quoted(`__fleetflame_is "${path.join(' ')}"`)} ${rest}`;
    const words = argumentWords(command);
    return [
      ...command.commands.map((child) => rule(`-f -a ${child.name()} -d ${quoted(child.description())}`)),
      ...(words.length > 0 ? [rule(`-f -a ${quoted(words.join(' '))}`)] : []),
      ...command.options.map((option) => {
        const value = option.argChoices ? ` -x -a ${quoted(option.argChoices.join(' '))}` : ' -r -F';
        return rule(`-l ${option.name()}${option.isBoolean() ? '' : value} -d ${quoted(option.description)}`);
      }),
    ];
  });
  const paths = places.slice(1).map(({ path }) => quoted(path.join(' ')));
  return `function __fleetflame_is
  set -l place
  for word in (commandline -opc)[2..-1]
    contains -- (string join -- ' ' $place $word) ${paths.join(' ')}; and set -a place $word
  end
  test "$place" = "$argv[1]"
end
${lines.join('\n')}`;
}

const SCRIPTS = {
  bash: bashScript,
  zsh: (places: Place[]): string =>
    `(( $+functions[compdef] )) || { autoload -Uz compinit && compinit }\nautoload -Uz bashcompinit && bashcompinit\n${bashScript(places)}`,
  fish: fishScript,
};

export function addCompletionCommand(program: Command): void {
  program
    .command('completion')
    .description('print a script with which a shell completes commands and flags')
    .addArgument(new Argument('<shell>', 'its name').choices(Object.keys(SCRIPTS)))
    .addHelpText(
      'after',
      examples(
        'source <(fleetflame completion bash)',
        'source <(fleetflame completion zsh)',
        'fleetflame completion fish | source',
      ),
    )
    .action((shell: keyof typeof SCRIPTS) => console.log(SCRIPTS[shell](placesOf(program))));
}
