import { DEMOS } from "../shared/demos.ts";
import { mount } from "../shared/shell.tsx";

mount(<h1>{DEMOS.chat.title}</h1>, "chat");
