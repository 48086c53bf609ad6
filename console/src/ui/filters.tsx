import type { FormEvent } from "react";
import { useCaller } from "../shell/caller";
import { linkTo, type Route } from "../shell/route";
import { Icon } from "./icon";

interface SearchProps {
  label: string;
  value: string;
  onChange: (value: string) => void;
  onEnter?: () => void;
}

export function Search({ label, value, onChange, onEnter }: SearchProps) {
  const first = () => document.querySelector<HTMLElement>("[data-row]")?.focus();
  return (
    <label className="search">
      <Icon name="search" />
      <input
        type="search"
        data-key="/"
        aria-label={label}
        placeholder={label}
        value={value}
        onChange={(event) => onChange(event.target.value)}
        onKeyDown={(event) => {
          if (event.key !== "Enter") return;
          event.preventDefault();
          (onEnter ?? first)();
        }}
      />
    </label>
  );
}

export function hasWords(text: string, wanted: string): boolean {
  const lower = text.toLowerCase();
  return wanted
    .toLowerCase()
    .split(/\s+/)
    .every((word) => lower.includes(word));
}

interface FieldProps {
  section: string;
  query: Route["query"];
  name: string;
  label: string;
}

/** A key of the page's query, which Enter sets. */
export function QueryField({ section, query, name, label }: FieldProps) {
  const submit = (event: FormEvent<HTMLFormElement>) => {
    event.preventDefault();
    const value = String(new FormData(event.currentTarget).get(name)).trim();
    location.assign(linkTo([section], { ...query, before: null, [name]: value }));
  };
  return (
    <form className="field" onSubmit={submit} key={query[name]}>
      <input name={name} aria-label={label} placeholder={label} defaultValue={query[name]} />
    </form>
  );
}

/** Only the owner reaches other tenants. */
export function TenantField(props: Pick<FieldProps, "section" | "query">) {
  return useCaller().isOwner ? <QueryField {...props} name="tenant" label="Tenant" /> : null;
}

export function Pager({ newest, older }: { newest?: string; older?: string }) {
  return (
    <div className="actions pager">
      {newest && (
        <a className="button" href={newest}>
          Newest
        </a>
      )}
      {older && (
        <a className="button" href={older}>
          Older
        </a>
      )}
    </div>
  );
}
