import type { ReactNode } from "react";
import { Icon, type IconName } from "./icon";

interface Props {
  icon: IconName;
  title: string;
  /** One that would fill the page. */
  command?: string;
  action?: ReactNode;
  children?: ReactNode;
}

export function Empty({ icon, title, command, action, children }: Props) {
  return (
    <div className="empty">
      <Icon name={icon} />
      <h2>{title}</h2>
      {children && <p>{children}</p>}
      {command && <code className="suggestion">{command}</code>}
      {action && <div className="actions">{action}</div>}
    </div>
  );
}
