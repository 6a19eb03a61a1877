-- Where a service's source is, as `Repository` in profile/source-links.ts. Null leaves that to its labels.
alter table services add repository jsonb;
