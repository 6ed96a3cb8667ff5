/** The part of node-llama-cpp that covey uses. It is installed on demand, so its own types are not at hand. */
export interface LlamaCpp {
  getLlama(options: {
    gpu: "metal" | false;
    build: "never";
    skipDownload: true;
    progressLogs: false;
    logLevel: "error";
    logger(level: string, message: string): void;
  }): Promise<Llama>;
  LlamaGrammarEvaluationState: new (options: { model: LlamaModel; grammar: object }) => object;
}

export interface Llama {
  readonly cpuMathCores: number;
  loadModel(options: { modelPath: string; loadSignal?: AbortSignal }): Promise<LlamaModel>;
  createGrammar(options: { grammar: string }): Promise<object>;
  dispose(): Promise<void>;
}

export interface LlamaModel {
  readonly trainContextSize: number;
  readonly fileInfo: { metadata: { tokenizer?: { chat_template?: string; ggml?: { tokens?: string[] } } } };
  readonly tokens: {
    bos: number | null;
    bosString: string | null;
    eosString: string | null;
    shouldPrependBosToken: boolean;
  };
  tokenize(text: string, specialTokens: boolean, options?: "trimLeadingSpace"): number[];
  detokenize(tokens: number[], specialTokens: boolean, lastTokens: number[]): string;
  isEogToken(token: number): boolean;
  createContext(options: { contextSize: number; threads: number }): Promise<{ getSequence(): Sequence }>;
}

export interface SampleOptions {
  temperature: number;
  minP: number;
  seed: number;
}

/** The tokens that the model has read, with its key-value cache for them. */
export interface Sequence {
  readonly nextTokenIndex: number;
  compareContextTokens(tokens: number[]): { firstDifferentIndex: number };
  adaptStateToTokens(tokens: number[], allowShift: false): Promise<void>;
  evaluateWithoutGeneratingNewTokens(tokens: number[]): Promise<void>;
  /** Reads a batch of tokens, and gives the one that the model would write after each. */
  controlledEvaluate(
    input: [number, { generateNext: { token: true; options: SampleOptions } }][],
  ): Promise<({ next: { token?: number | null } } | undefined)[]>;
  /** Reads `tokens`, then yields new ones until the model ends its turn. */
  evaluate(
    tokens: number[],
    options: SampleOptions & {
      grammarEvaluationState: object;
      repeatPenalty?: { punishTokens(): number[]; penalty: number };
      dryRepeatPenalty?: { strength: number; allowedLength: number; lastTokens: number; sequenceBreakers: string[] };
    },
  ): AsyncGenerator<number>;
}
