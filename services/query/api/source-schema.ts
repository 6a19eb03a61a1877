import { type Static, Type } from 'typebox';
import { rangeFields, seriesParameters } from './common.ts';

export const Repository = Type.Object(
  {
    url: Type.String({
      minLength: 1,
      maxLength: 2048,
      description:
        'A repository on GitHub, GitLab or Bitbucket, or a template with `{path}`, and perhaps `{revision}` and `{line}`.',
    }),
    roots: Type.Optional(
      Type.Array(
        Type.Object(
          {
            package: Type.String({ maxLength: 256, description: 'A prefix of packages; empty for all own code.' }),
            folder: Type.String({ maxLength: 256, description: 'Its source folder, such as `cart/src/main/java`.' }),
          },
          { additionalProperties: false },
        ),
        {
          maxItems: 200,
          description:
            'Where packages lie. The longest prefix wins. Default: `src/main/java`, or that of the language.',
        },
      ),
    ),
  },
  { additionalProperties: false },
);
export type Repository = Static<typeof Repository>;

export const SourceQuery = Type.Object(seriesParameters);
export type SourceQuery = Static<typeof SourceQuery>;

export const SourceAnswer = Type.Object({
  ...rangeFields,
  source: Type.Optional(
    Type.Object(
      {
        service: Type.String(),
        ...Repository.properties,
        revision: Type.String({ description: 'The newest in the selection; `HEAD` if no label gives one.' }),
      },
      { description: 'Present if the selection is of one service, and its repository is known.' },
    ),
  ),
  warnings: Type.Array(Type.String(), { description: 'Why there is no source, or why its lines may be wrong.' }),
});
export type SourceAnswer = Static<typeof SourceAnswer>;
