import { type Static, Type } from 'typebox';

const days = (description: string) => Type.Integer({ minimum: 1, maximum: 36_500, description });

export const Retention = Type.Object(
  {
    windowDays: days('Days to keep windows and minute summaries.'),
    hourDays: days('Days to keep hour summaries and the totals of each JVM.'),
    dayDays: days('Days to keep day summaries.'),
  },
  { additionalProperties: false },
);

export const OwnRetention = Type.Partial(Retention, {
  propertyNames: Type.KeyOf(Retention),
  description: 'Replaces the earlier setting. A period that is left out follows the default, and none may pass it.',
});

export const ServiceName = Type.Object({ name: Type.String({ pattern: '^[^\\x00]+$' }) });

export const StorageAnswer = Type.Object({
  bytes: Type.Number({
    description: 'What all tables and indexes take on disk. For a limited token, the sum of its services.',
  }),
  maxBytes: Type.Optional(Type.Number({ description: 'The stored `--max-storage`, if there is one.' })),
  retention: Retention,
  notice: Type.Optional(
    Type.String({ description: 'Present while `--max-storage` cuts into retention, or is passed.' }),
  ),
  services: Type.Array(
    Type.Object({
      name: Type.String(),
      bytes: Type.Number({ description: 'The next three together. They are estimates: services share their tables.' }),
      windowBytes: Type.Number({ description: 'Windows and their stacks.' }),
      summaryBytes: Type.Number(),
      totalsBytes: Type.Number(),
      retention: Retention,
      pendingWindows: Type.Number({
        description: 'Windows that summaries do not hold yet. Queries read them directly.',
      }),
      overQuotaWindows: Type.Number({ description: 'Kept windows that ran into a quota.' }),
      movedWindows: Type.Number({ description: 'Kept windows that are stored at another time than their own.' }),
    }),
    { description: 'Largest first.' },
  ),
});
export type StorageAnswer = Static<typeof StorageAnswer>;
