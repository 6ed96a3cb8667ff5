/** All that the page shows is named in its address, `#/RUN/TAB?op=…&part=…&file=…`, so every view has a link. */
import { useEffect, useState } from "preact/hooks";

export interface Route {
  run?: string;
  tab?: string;
  op?: string;
  /** Which part of the op is open, and which of its artifacts. */
  part?: string;
  file?: string;
}

export function link({ run, tab, ...rest }: Route): string {
  const query = String(new URLSearchParams(Object.entries(rest).filter(([, value]) => value)));
  return run ? `#/${run}/${tab ?? "graph"}${query && `?${query}`}` : "#/";
}

function currentRoute(): Route {
  const [, run, tab, query] = /^#\/(\w[\w-]*)\/?(\w+)?(\?.*)?/.exec(location.hash) ?? [];
  const { op, part, file } = Object.fromEntries(new URLSearchParams(query));
  return { run, tab, op, part, file };
}

export function useRoute(): Route {
  const [route, setRoute] = useState(currentRoute);
  useEffect(() => {
    const update = () => setRoute(currentRoute());
    addEventListener("hashchange", update);
    return () => removeEventListener("hashchange", update);
  }, []);
  return route;
}
