import { lazy, Suspense, useState } from "react";
import { Redirect, Route, Switch } from "wouter";
import { isStaff, useMe } from "../api/session";
import { Welcome } from "../chat/Welcome";
import { t } from "../i18n";
import { Loading } from "../ui/basics";
import { Modal } from "../ui/Dialog";
import { useMedia } from "../ui/hooks";
import { Sidebar } from "./Sidebar";
import { OpenDrawer } from "./TopBar";

const Chat = lazy(() => import("../chat/Chat"));
const Account = lazy(() => import("../account/Account"));
const Inbox = lazy(() => import("../approvals/Inbox"));
const Console = lazy(() => import("../console/Console"));

export function Workspace() {
  const me = useMe();
  const isWide = useMedia("(min-width: 860px)");
  const [isDrawerOpen, setDrawerOpen] = useState(false);
  const close = () => setDrawerOpen(false);
  return (
    <div className="workspace">
      <a className="button skip" href="#main">
        {t("nav.skip")}
      </a>
      {isWide && <Sidebar />}
      {!isWide && isDrawerOpen && (
        <Modal className="drawer" label={t("nav.menu")} onClose={close}>
          <Sidebar onNavigate={close} />
        </Modal>
      )}
      <main id="main" tabIndex={-1}>
        <OpenDrawer value={isWide ? undefined : () => setDrawerOpen(true)}>
          <Suspense fallback={<Loading />}>
            <Switch>
              <Route path="/" component={Welcome} />
              <Route path="/c/:id">{({ id }) => <Chat key={id} id={id} />}</Route>
              <Route path="/account">
                <Account />
              </Route>
              {isStaff(me) && (
                <Route path="/inbox">
                  <Inbox />
                </Route>
              )}
              {isStaff(me) && (
                <Route path="/console/*?">
                  <Console />
                </Route>
              )}
              <Redirect to="/" replace />
            </Switch>
          </Suspense>
        </OpenDrawer>
      </main>
    </div>
  );
}
