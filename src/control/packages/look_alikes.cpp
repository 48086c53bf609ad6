#include "control/packages/look_alikes.h"

#include <algorithm>
#include <cctype>
#include <map>

#include "base/text.h"

namespace provost {
namespace {

// Written down by a model from its knowledge of the registries, and not ranked by any count.
constexpr std::string_view popular_in_npm =
    "@babel/core @types/node @types/react angular async autoprefixer axios babel-cli babel-core "
    "babel-loader bcrypt bluebird body-parser bootstrap chalk cheerio chokidar classnames colors "
    "commander concurrently cookie-parser core-js cross-env cross-spawn crypto-js css-loader "
    "cypress date-fns debug discord.js dotenv electron esbuild eslint ethers event-stream express "
    "fastify firebase fs-extra graphql handlebars helmet husky immutable inquirer ioredis jquery "
    "js-yaml jsonwebtoken left-pad lodash minimatch minimist mkdirp mocha moment mongodb mongoose "
    "morgan multer node-fetch node-sass nodemailer nodemon openai passport playwright postcss "
    "prettier prisma prop-types puppeteer react react-dom react-redux react-router "
    "react-router-dom react-scripts redis redux request rimraf rollup semver sequelize sharp "
    "socket.io styled-components superagent supertest svelte tailwindcss ts-node tslib typeorm "
    "typescript underscore validator vitest webpack webpack-cli winston yargs zustand ";
constexpr std::string_view popular_in_pip =
    "aiohttp ansible anthropic attrs bcrypt beautifulsoup4 black boto3 botocore celery certifi "
    "charset-normalizer click colorama coverage cryptography datasets django docker fastapi "
    "flake8 flask grpcio gunicorn httpx huggingface-hub ipython jinja2 jsonschema jupyter keras "
    "langchain markupsafe matplotlib networkx numpy openai opencv-python openpyxl packaging "
    "pandas paramiko pillow playwright plotly protobuf psutil psycopg2 pyarrow pycryptodome "
    "pydantic pygame pygments pyinstaller pymongo pyopenssl pytest python-dateutil python-dotenv "
    "pyyaml redis requests scikit-learn scipy scrapy seaborn selenium setuptools simplejson "
    "sqlalchemy streamlit tensorflow termcolor torch torchvision transformers typing-extensions "
    "urllib3 uvicorn virtualenv websockets werkzeug wheel ";
constexpr std::string_view popular_in_cargo =
    "anyhow async-trait base64 bitflags chrono crossbeam env-logger futures hyper itertools "
    "lazy-static once-cell parking-lot rayon regex reqwest rust-decimal rustls serde serde-derive "
    "serde-json thiserror tokio tracing ";
// Established packages whose names happen to be near one of those.
constexpr std::string_view near_in_npm =
    "bcrypto color colord cose-js crypt crypto-es crypto-ts csv-loader eclint enquirer esplint "
    "fs.extra graphiql is-node jslint json-web-token mquery openapi prettierx prism ps-node "
    "reqwest rifraf scrypt semiver server tslint ttypescript vrtest ";
constexpr std::string_view near_in_pip =
    "bpython certipy dataset datazets djongo dydantic fastai gsutil jinja mocker openapi "
    "psycopg pyaml pycryptodomex pygam pymantic qpython retworkx scapy scrapyd scrypt spython "
    "unicorn vpython websocket willow ";
constexpr std::string_view near_in_cargo = "base16 base32 base58 base62 futures01 tracy";

// Among shorter names, too many honest ones are a letter apart.
constexpr std::size_t shortest_for_swaps = 5;
constexpr std::size_t shortest_for_any_slip = 6;

std::string without_separators(std::string name) {
  std::erase_if(name, [](char letter) { return letter == '-' || letter == '_' || letter == '.'; });
  return lower_case(name);
}

bool is_one_slip_from(std::string_view name, std::string_view popular) {
  const std::size_t same = std::ranges::mismatch(name, popular).in1 - name.begin();
  const auto after = [&](std::string_view text, std::size_t count) {
    return text.substr(std::min(same + count, text.size()));
  };
  const bool is_swapped = name.size() == popular.size() && same + 1 < name.size() &&
                          name[same] == popular[same + 1] && name[same + 1] == popular[same] &&
                          after(name, 2) == after(popular, 2);
  const bool is_added = name.size() == popular.size() + 1 && after(name, 1) == after(popular, 0);
  const bool is_doubled = is_added && same > 0 && name[same] == name[same - 1];
  if (popular.size() < shortest_for_any_slip) {
    return popular.size() >= shortest_for_swaps && (is_swapped || is_doubled);
  }
  // Forks and successors are named like `grequests` and `mysql2`.
  if (is_added) {
    return same > 0 && (same < popular.size() || std::isdigit(name.back()) == 0);
  }
  return is_swapped || (name.size() + 1 == popular.size() && after(name, 0) == after(popular, 1)) ||
         (name.size() == popular.size() && after(name, 1) == after(popular, 1));
}

}  // namespace

std::optional<std::string> find_look_alike(Ecosystem ecosystem, const std::string& name,
                                           const std::vector<std::string>& more) {
  using Names = std::vector<std::string>;
  static const std::map<Ecosystem, std::pair<Names, Names>> built_in{
      {Ecosystem::npm, {split(popular_in_npm, ' '), split(near_in_npm, ' ')}},
      {Ecosystem::pip, {split(popular_in_pip, ' '), split(near_in_pip, ' ')}},
      {Ecosystem::cargo, {split(popular_in_cargo, ' '), split(near_in_cargo, ' ')}}};
  static const std::pair<Names, Names> none;
  const auto& [popular, near] = built_in.contains(ecosystem) ? built_in.at(ecosystem) : none;
  if (std::ranges::any_of(std::array{&popular, &near, &more}, [&](const Names* known) {
        return std::ranges::count(*known, name) > 0;
      })) {
    return std::nullopt;
  }
  // Only its owner can publish within a scope.
  const std::string scope = name.starts_with('@') ? name.substr(0, name.find('/') + 1) : "";
  const std::string plain = without_separators(name);
  for (const Names* known : {&more, &popular}) {
    for (const std::string& model : *known) {
      if ((scope.empty() || !model.starts_with(scope)) &&
          (is_one_slip_from(name, model) || plain == without_separators(model))) {
        return model;
      }
    }
  }
  return std::nullopt;
}

}  // namespace provost
