// Who is signed in. The daemon decides what they may do; this only spares them useless buttons.
import { createContext, useContext } from "react";
import type { Identity } from "../api/types";

export const CallerContext = createContext<Identity | null>(null);

export function useCaller() {
  const identity = useContext(CallerContext);
  if (!identity) throw new Error("nobody is signed in");
  const { role } = identity;
  const administers = role === "owner" || role === "admin";
  return {
    identity,
    administers,
    isOwner: role === "owner",
    decides: role !== "agent",
    proposes: role !== "approver",
    seesScreens: administers || (role === "agent" && identity.signed_in),
  };
}
