// Shows the console to whoever is signed in, and to others how to.
import { useCallback, useEffect, useRef, useState } from "react";
import { asProblem, get, type Problem, request, signedOut } from "../api/client";
import { credential, forgetCredential, hasKey, keepKey } from "../api/credential";
import type { Identity } from "../api/types";
import { CallerContext } from "./caller";
import { Shell } from "./shell";
import { SignIn } from "./sign_in";

async function redeemLink(): Promise<Problem | undefined> {
  const code = /^#code=(\w+)$/.exec(location.hash)?.[1];
  if (!code) return;
  location.replace("#/runs");
  try {
    const headers = { Authorization: `Bearer ${code}` };
    keepKey((await (await request("console/session", { method: "POST", headers })).json()).key);
  } catch (error) {
    return asProblem(error);
  }
}

interface Standing {
  identity?: Identity;
  refusal?: Problem;
  /** Nothing for somebody who has not tried yet. */
  reason?: Problem;
}

export function Gate() {
  const [{ identity, refusal, reason }, setStanding] = useState<Standing>({});
  const attempts = useRef(0);
  const enter = useCallback(async () => {
    // The late refusal of an old credential must not undo a new one.
    const attempt = ++attempts.current;
    const badLink = await redeemLink();
    const hasTried = credential() !== null;
    try {
      setStanding({ identity: await get<Identity>("v1/identity") });
    } catch (error) {
      if (attempt !== attempts.current) return;
      const problem = asProblem(error);
      if (problem.status === 401) forgetCredential();
      const isNews = hasTried || problem.status !== 401;
      setStanding({ refusal: problem, reason: badLink ?? (isNews ? problem : undefined) });
    }
  }, []);
  const leave = async () => {
    if (hasKey()) await request("console/session", { method: "DELETE" }).catch(() => {});
    forgetCredential();
    await enter();
  };

  useEffect(() => {
    const onLink = () => location.hash.startsWith("#code=") && enter();
    enter();
    addEventListener("hashchange", onLink);
    return () => removeEventListener("hashchange", onLink);
  }, [enter]);
  useEffect(() => {
    if (!identity) return;
    addEventListener(signedOut, enter, { once: true });
    return () => removeEventListener(signedOut, enter);
  }, [identity, enter]);

  if (identity) {
    return (
      <CallerContext.Provider value={identity}>
        <Shell onSignOut={leave} />
      </CallerContext.Provider>
    );
  }
  return refusal ? <SignIn refusal={refusal} reason={reason} onToken={enter} /> : null;
}
