"""The built-in metrics, a file for each family. Every chat run imports these, so keep their imports light."""
