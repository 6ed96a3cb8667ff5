import { render } from "preact";
import { address } from "./client.js";
import { link, useRoute } from "./route.js";
import { RunPage } from "./run-page.js";
import { RunsPage } from "./runs-page.js";

function App() {
  const route = useRoute();
  return (
    <>
      <nav class="top" aria-label="Where you are">
        <a class="brand" href={link({})}>
          <img src={address("/icon.svg")} alt="" />
          covey
        </a>
        <a href={link({})}>{document.body.dataset.project}</a>
        {route.run && <code>{route.run}</code>}
      </nav>
      {route.run ? <RunPage key={route.run} id={route.run} route={route} /> : <RunsPage />}
    </>
  );
}

document.body.replaceChildren();
render(<App />, document.body);
