// The place in the console, which is all in the address's fragment. Opening one never acts.
import { useEffect, useMemo, useSyncExternalStore } from "react";
import { type Query, withQuery } from "../api/client";

export interface Route {
  segments: string[];
  query: Record<string, string | undefined>;
}

function subscribe(listener: () => void) {
  addEventListener("hashchange", listener);
  return () => removeEventListener("hashchange", listener);
}

function decode(segment: string): string {
  try {
    return decodeURIComponent(segment);
  } catch {
    return segment;
  }
}

export function useRoute(): Route {
  const hash = useSyncExternalStore(subscribe, () => location.hash);
  return useMemo(() => {
    const [place = "", search] = hash.slice(1).split("?");
    // In a request's path, dots alone would lead to another route.
    const segments = place
      .split("/")
      .map(decode)
      .filter((one) => !/^\.*$/.test(one));
    return { segments, query: Object.fromEntries(new URLSearchParams(search)) };
  }, [hash]);
}

/** Every link comes from here, so none can leave the console, whatever its parts hold. */
export function linkTo(segments: string[], query: Query = {}): string {
  return withQuery(`#/${segments.map(encodeURIComponent).join("/")}`, query);
}

export function useTitle(title: string): void {
  useEffect(() => {
    document.title = `${title} · Provost`;
  }, [title]);
}
