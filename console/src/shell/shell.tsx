import { Component, type ReactNode, useEffect, useLayoutEffect, useState } from "react";
import { AuditPage } from "../pages/audit";
import { EnvironmentPage } from "../pages/environments/environment";
import { EnvironmentsPage } from "../pages/environments/list";
import { InboxPage } from "../pages/inbox/inbox";
import { useWaiting, type Waiting } from "../pages/inbox/waiting";
import { MetricsPage } from "../pages/metrics/metrics";
import { OperationPage } from "../pages/operation/operation";
import { RunsPage } from "../pages/runs";
import { Text } from "../text/text";
import { Empty } from "../ui/empty";
import { Icon, type IconName, Logo } from "../ui/icon";
import { Notice } from "../ui/notice";
import { useCaller } from "./caller";
import { Help } from "./help";
import { listenToKeys } from "./keyboard";
import { linkTo, type Route, useRoute } from "./route";
import { switchTheme } from "./theme";

function Page({ route, waiting }: { route: Route; waiting: Waiting }) {
  const [section = "runs", id, tab] = route.segments;
  if (section === "runs") return <RunsPage query={route.query} />;
  if (section === "operations" && id) return <OperationPage key={id} id={id} tab={tab} />;
  if (section === "inbox") return <InboxPage route={route} waiting={waiting} />;
  if (section === "environments" && id) return <EnvironmentPage key={id} id={id} tab={tab} />;
  if (section === "environments") return <EnvironmentsPage query={route.query} />;
  if (section === "audit") return <AuditPage query={route.query} />;
  if (section === "metrics") return <MetricsPage query={route.query} />;
  return (
    <Empty icon="search" title="There is no such page">
      <a href={linkTo(["runs"])}>Go to the runs</a>
    </Empty>
  );
}

/** A record that one page cannot show leaves the others usable. */
class Boundary extends Component<{ children: ReactNode }, { error?: unknown }> {
  state: { error?: unknown } = {};

  static getDerivedStateFromError(error: unknown) {
    return { error };
  }

  render() {
    if (this.state.error === undefined) return this.props.children;
    return (
      <Notice tone="bad" title="This page cannot be shown">
        <Text>{String(this.state.error)}</Text>
      </Notice>
    );
  }
}

export function Shell({ onSignOut }: { onSignOut: () => void }) {
  const route = useRoute();
  const { identity, decides, administers } = useCaller();
  const [showsHelp, setShowsHelp] = useState(false);
  const [first = "runs", id] = route.segments;
  const section = first === "operations" ? "runs" : first;
  const waiting = useWaiting(section === "inbox" ? route.query.tenant : undefined);
  const unread = waiting.approvals.length + waiting.outcomes.length;
  const place = section === "inbox" ? section : `${first}/${id}`;
  useLayoutEffect(listenToKeys, []);
  useEffect(() => {
    if (place) scrollTo(0, 0);
  }, [place]);

  const entry = (name: IconName, title: string) => (
    <a
      href={linkTo([name])}
      data-key={`g ${name[0]}`}
      aria-current={section === name ? "page" : undefined}
    >
      <Icon name={name} />
      <span className="label">{title}</span>
      {name === "inbox" && unread > 0 && <b className="unread">{unread > 99 ? "99+" : unread}</b>}
    </a>
  );
  const tool = (icon: IconName, title: string, onClick: () => void, key?: string) => (
    <button
      type="button"
      className="quiet"
      title={title}
      aria-label={title}
      data-key={key}
      onClick={onClick}
    >
      <Icon name={icon} />
    </button>
  );
  return (
    <div className="shell">
      <aside>
        <div className="brand">
          <Logo />
          <span className="label">Provost</span>
        </div>
        <nav aria-label="Sections">
          {entry("runs", "Runs")}
          {entry("inbox", "Inbox")}
          {entry("environments", "Environments")}
          {administers && entry("audit", "Audit")}
          {decides && entry("metrics", "Metrics")}
        </nav>
        <footer>
          <div className="who">
            <b>
              <Text>{identity.user}</Text>
            </b>
            {identity.role} · {identity.tenant}
          </div>
          <div>
            {tool("theme", "Light or dark", switchTheme, "t")}
            {tool("keyboard", "Keyboard help", () => setShowsHelp(true), "?")}
            {tool("leave", "Sign out", onSignOut)}
          </div>
        </footer>
      </aside>
      <main>
        <Boundary key={place}>
          <Page route={route} waiting={waiting} />
        </Boundary>
      </main>
      {showsHelp && <Help onClose={() => setShowsHelp(false)} />}
    </div>
  );
}
