from langchain_core.embeddings import Embeddings


class FunctionEmbeddings(Embeddings):
    def __init__(self, embed):
        self.embed = embed

    def embed_documents(self, texts):
        return self.embed(texts)

    def embed_query(self, text):
        return self.embed([text])[0]
