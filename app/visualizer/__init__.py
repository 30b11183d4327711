"""The Streamlit app that `warpproof app` serves."""
